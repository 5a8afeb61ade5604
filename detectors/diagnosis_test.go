package detectors_test

import (
	"fmt"
	"strings"
	"testing"

	"tokenwatch/model"
)

func pasted(t *testing.T, text string) *model.Report {
	t.Helper()
	return analyze(t, []line{{text: strings.TrimSpace(text)}})
}

func TestAPasteGetsItsOneDiagnosis(t *testing.T) {
	for name, c := range map[string]struct{ want, says, log string }{
		"slurmd closes a refusal twice": {"auth-failure clock-skew 1", "slurmd refused 1 request", `
Jun 11 08:00:01 c07 slurmd[411]: slurmd: error: Munge decode failed: Rewound credential
Jun 11 08:00:01 c07 slurmd[411]: slurmd: error: slurm_receive_msg_and_forward: [[ctl]:51000] auth_g_verify: REQUEST_PING has authentication error: Unspecified error
Jun 11 08:00:01 c07 slurmd[411]: slurmd: error: slurm_receive_msg_and_forward: [[ctl]:51000] Protocol authentication error
Jun 11 08:00:01 c07 slurmd[411]: slurmd: error: service_connection: slurm_receive_msg: Protocol authentication error`},
		"slurmdbd writes slurmctld's lines": {"auth-failure expired 1", "slurmdbd refused", `
slurmdbd: error: auth_p_verify: token expired
slurmdbd: error: slurm_unpack_received_msg: Protocol authentication error`},
		"munge's times, padded and behind compose's prefix": {"auth-failure clock-skew 1", "slurmctld refused", `
ctl  | slurmctld: error: Munge decode failed: Expired credential
ctl  | slurmctld: auth/munge: _print_cred: ENCODED: Tue Jun  3 05:00:01 2025
ctl  | slurmctld: auth/munge: _print_cred: DECODED: Tue Jun  3 08:00:01 2025
ctl  | slurmctld: error: slurm_unpack_received_msg: Protocol authentication error`},
		"the RPC layer's word for expiry does not outrank auth/slurm's": {"auth-failure clock-skew 1", "a new JWT does not help", `
[2025-06-11T08:00:01] error: decode_jwt: token expired at 1749628000
[2025-06-11T08:00:01] error: slurm_unpack_received_msg: [ctl:4000] auth_g_verify: REQUEST_PING has authentication error: Authentication credential expired`},
		"the RPC layer quotes munge": {"auth-failure munge 1", "SlurmUser", `
[2025-06-11T08:00:01] error: slurm_unpack_received_msg: REQUEST_PING has authentication error: Unauthorized credential for client UID=0 GID=0`},
		"srun sums up": {"auth-failure clock-skew 1", "all Slurm hosts", `
srun: error: Task launch for StepId=88.0 failed on node c02: Job credential expired
srun: error: Application launch failed: Job credential expired`},
		"AWS runs out of retries over an expired token": {"auth-failure expired 1", "AWS refused", `
{"level":"error","ts":1749628801.1,"msg":"failed","error":"failed to get rate limit token, retry quota exceeded; api error ExpiredToken"}`},
		"Azure's status stands above its cause": {"auth-failure expired 1", "Azure refused", `
POST https://login.example.org/tenant/oauth2/v2.0/token
--------------------------------------------------------------------------------
RESPONSE 401 Unauthorized
--------------------------------------------------------------------------------
{
  "error": "invalid_client",
  "error_description": "AADSTS700024: Current time: 2025-06-11T08:00:01.1234567Z, assertion valid from 2025-06-10T06:00:00.0000000Z, expiry time of assertion 2025-06-10T07:00:00.0000000Z."
}`},
		"Slinky's own wording of an exit": {"operator-down unknown 1", "stopped with an error", `
{"level":"error","ts":"2025-06-11T08:00:00Z","logger":"setup","msg":"problem running controller","error":"bind: address already in use"}`},
		"v1.0 comes upon an expired JWT": {"token-expired  1", "does not show since when. The lapse ended in that second. slurm-operator v1.0", `
{"level":"error","ts":"2025-06-11T08:00:00Z","msg":"failed to parse Slurm auth token claims","controller":"token","namespace":"hpc","name":"api","reconcileID":"r1","error":"token is expired"}
{"level":"info","ts":"2025-06-11T08:00:00Z","msg":"Finished syncing Token","controller":"token","namespace":"hpc","name":"api","reconcileID":"r1","result":{"RequeueAfter":30000000000}}`},
	} {
		t.Run(name, func(t *testing.T) {
			findings := pasted(t, c.log).Findings
			if len(findings) != 1 {
				t.Fatalf("got %q, want one finding", briefs(findings))
			}
			f := findings[0]
			if got, said := fmt.Sprintf("%s %s %d", f.Kind, f.Cause, f.Count), f.Summary+" "+f.Advice; got != c.want || !strings.Contains(said, c.says) {
				t.Errorf("got %q: %s\nwant %q, saying %q", got, said, c.want, c.says)
			}
		})
	}
}

func TestSilenceAfterATerminalErrorIsNoSuccess(t *testing.T) {
	const log = `
{"level":"error","ts":"2025-06-11T08:00:00Z","msg":"Reconciler error","controller":"backup","name":"daily","error":%q}
{"level":"Level(-5)","ts":"2025-06-11T09:00:00Z","msg":"Reconcile successful","controller":"backup","name":"weekly"}`
	for reason, want := range map[string]model.State{"conflict": model.StateHealthy, "sync: terminal error: bad spec": model.StateUnknown} {
		report := pasted(t, fmt.Sprintf(log, reason))
		if o := report.Objects[0]; o.State != want || strings.Contains(o.Remark, "not retried") != (want == model.StateUnknown) || len(report.Findings) > 0 {
			t.Errorf("after %q, %s is %s (%s) with the findings %q; want %s and none", reason, o.Name, o.State, o.Remark, briefs(report.Findings), want)
		}
	}
}

func TestATerminalErrorLetsACredentialExpire(t *testing.T) {
	var s script
	s.refresh(0, "api", 100)
	s.fail(80, "api", "terminal error: bad spec")
	s.log(80, "Reconciler error", `,"controller":"token","namespace":"slurm","name":"api","reconcileID":"pass-3","error":"terminal error: bad spec"`)
	s.refresh(2000, "other", 100)
	findings := analyze(t, s.take()).Findings
	expect(t, findings, "stalled-refresh terminal api 80- expires 100 critical confirmed [log]")
	if f := findings[0]; strings.Contains(f.Summary, "minted") || !strings.Contains(f.Advice, "does not retry") {
		t.Errorf("got %s %s", f.Summary, f.Advice)
	}
}

func TestATerminalStallOutlastsALaterFailureOfTwoLines(t *testing.T) {
	var s script
	log := func(second int, message, fields string) {
		s.log(second, message, fmt.Sprintf(`,"controller":"widget","name":"left","reconcileID":"pass-1%d"%s`, second, fields))
	}
	for _, second := range []int{0, 60, 120} {
		log(second, "Reconcile done, requeueing after 1m0s", "")
	}
	for _, second := range []int{180, 4000} {
		log(second, "Warning: Reconciler returned both a non-zero result and a non-nil error.", "")
		log(second, "Reconciler error", `,"error":"terminal error: bad spec"`)
	}
	expect(t, analyze(t, s.take()).Findings, "stalled-refresh terminal left 180- warning confirmed [log]")
}
