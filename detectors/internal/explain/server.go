package explain

import (
	"strconv"
	"strings"

	"tokenwatch/detectors/internal/rule"
	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// IsSlurm reports whether a refusal's subject is one of Slurm's daemons.
func IsSlurm(s model.Subject) bool { return strings.HasPrefix(s.Controller, "slurm") }

// refusals has, for each cause, the reason and its cure for Slurm and for any other server.
var refusals = map[model.Cause]struct{ reason, slurm, other string }{
	model.CauseExpired: {
		"the token had expired",
		"The key is right, and a new JWT cures it. Slurm does not log whose it was: add the operator's log or the output of " +
			"kubectl get tokens -A -o yaml to find out. A pod that reads its JWT only at start needs a restart too.",
		"The client needs a new token. Find out why it was not renewed: a client that reads its token only at start keeps the old one.",
	},
	model.CauseBadSignature: {
		"the token's signature did not verify",
		"The JWT was signed with another key than slurmctld's, so a new one from the same issuer fails too. " +
			"Compare the Token's key with jwt_key in AuthAltParameters, and restart slurmctld if the key was replaced.",
		"The token was signed with a key that the server does not trust, often after a key rotation. Issue it again with the present key.",
	},
	model.CauseMalformed: {
		"what was sent is not a JWT",
		"Look at what the client puts in X-SLURM-USER-TOKEN: it may be empty, cut off, still in base64, or begin with SLURM_JWT=.",
		"Look at what the client sends: it may be cut off, or still in base64.",
	},
	model.CauseMissing: {
		"no token was sent",
		"Have the client send X-SLURM-USER-TOKEN (and, up to Slurm 22.05, X-SLURM-USER-NAME), and check that no proxy drops them.",
		"Check that the client has a token, and that no proxy drops its header.",
	},
	model.CauseRevoked: {
		"the token had been revoked", "",
		"The account, pod or Secret that the token was bound to is gone. Restart the client so that it gets a new one.",
	},
	model.CauseClockSkew: {
		"the clocks of sender and receiver disagree",
		"This is a credential made for one message, not a stored JWT, so minting does not help. Bring the clocks of all Slurm hosts into step.",
		"Bring the clocks into step. Tokens that were issued while a clock was wrong must then be issued again.",
	},
	model.CauseMunge: {
		"munge failed",
		"No JWT is at fault. Check that munged runs on both hosts with the same munge.key, was restarted after the key was copied, and that the clocks agree.",
		"Check that munged runs on both hosts with the same munge.key.",
	},
	model.CauseCertificate: {
		"a certificate is expired or untrusted", "",
		"No token is at fault, and a new one does not help. Renew the certificate, or add its authority to the client's trust.",
	},
	model.CauseUnknown: {
		"these lines do not say why",
		"An expired JWT, a wrong key and a clock problem all end like this. slurmctld's own log names the cause in the line before " +
			"\"has authentication error\": add it.",
		"The refusing server's own log usually names the cause: add it. Do not assume expiry; a certificate, an audience or a policy gives the same words.",
	},
}

func refusal(f *model.Finding) words {
	known, who := refusals[f.Cause], f.Subject.Controller
	if who == rule.Unnamed {
		who = "A server"
	}
	w := words{summary: who + " refused " + text.Count(f.Count, "request") + " " + during(f) + ": " + known.reason + ".", advice: known.other}
	if IsSlurm(f.Subject) && known.slurm != "" {
		w.advice = known.slurm
	}
	if IsSlurm(f.Subject) && f.Cause == model.CauseMunge {
		w.command = "munge -n | unmunge"
	}
	return w
}

// Blame rewords a refusal of Slurm's now that the Tokens then expired are known.
func Blame(f *model.Finding, causes []*model.Finding) {
	var subjects []model.Subject
	f.Advice = "Slurm does not log whose JWT it refused, so the link rests on the times alone."
	for _, c := range causes {
		if subjects = append(subjects, c.Subject); c.Ongoing && f.Command == "" {
			f.Command = c.Command
		}
	}
	f.Summary += " Expired at that time: " + list(subjects) + "."
	if f.Command != "" {
		f.Advice += " Repair each Token that is still expired."
	}
	f.Advice += " If refusals outlast the repair, restart the pods that read their JWT only at start."
	if f.Cause == model.CauseUnknown {
		f.Advice += " slurmctld's own log would confirm the cause."
	}
}

// list names the first few distinct subjects, and counts the rest.
func list(subjects []model.Subject) string {
	const shown = 3
	var names []string
	seen := map[model.Subject]bool{}
	for _, s := range subjects {
		if !seen[s] && len(names) < shown {
			names = append(names, s.String())
		}
		seen[s] = true
	}
	if more := len(seen) - shown; more > 0 {
		return strings.Join(names, ", ") + " and " + strconv.Itoa(more) + " more"
	}
	return strings.Join(names, ", ")
}

func during(f *model.Finding) string {
	if !f.LastSeen.After(f.Start.Time) {
		return at(f.Start)
	}
	return "in the " + text.Duration(f.LastSeen.Sub(f.Start.Time)) + " from" + at(f.Start)[len("at"):]
}

func degraded(f *model.Finding) words {
	return words{
		summary: "The API server or etcd timed out " + during(f) + " (" + text.Count(f.Count, "line") + ").",
		advice: "Operators lose their lease and restart when this lasts ten seconds. " +
			"Look at etcd's disk latency and the load on the control plane at that time.",
		command: "kubectl get --raw '/readyz?verbose'",
	}
}

var exits = map[model.Cause]struct{ what, advice string }{
	model.CauseLeaseLost: {
		"lost its leader lease and stopped",
		"It could not renew the lease in time, because the API server was slow or refused it. Nothing is refreshed until a pod leads again.",
	},
	model.CausePanic:     {"crashed with a panic", "Nothing is refreshed until it runs again. Report the stack trace to its authors."},
	model.CauseCacheSync: {"stopped because its caches never synced", "It most often lacks a right to list and watch the kind named in the line, or that kind's CRD is missing."},
}

func operatorDown(f *model.Finding, unfinished []model.Subject) words {
	exit, known := exits[f.Cause]
	if !known {
		exit.what, exit.advice = "stopped with an error", "The quoted lines say why. Nothing is refreshed until it runs again."
	}
	w := words{summary: "The operator " + exit.what + " " + at(f.Start) + ".", advice: exit.advice}
	if len(unfinished) > 0 {
		w.summary += " It left the reconcile of " + list(unfinished) + " unfinished."
	}
	if !f.End.IsZero() {
		w.summary += " Work resumed after " + text.Duration(f.End.Sub(f.Start.Time)) + "."
	}
	return w
}

// TimersMissed words the one finding that stands for a controller's missed timers.
func TimersMissed(f *model.Finding) {
	f.Summary = "The " + f.Subject.Controller + " controller missed all its timers from" + at(f.Start)[len("at"):] +
		" (" + text.Count(f.Count, "object") + ")."
	if !f.End.IsZero() {
		f.Summary += " Work resumed after " + text.Duration(f.End.Sub(f.Start.Time)) + "."
	}
	f.Advice = "The operator was killed or hung, or that part of its log is missing. " +
		"Look at its pod's restarts and last state; restart it if it is running but silent."
}
