package main

import (
	"errors"
	"slices"

	"github.com/spf13/pflag"
)

// serveFlags are the flags of serve.
type serveFlags struct {
	logs logFlags

	loki   lokiFlags
	follow []string
	direct directFlags

	kubeconfig, context string
	namespaces          []string

	repair repairFlags
	proof  proofFlags
	pods   podFlags
	beyond beyondFlags
	leader leaderFlags
	notify notifyFlags

	grafana grafanaFlags
	access  accessFlags

	listen, dataDir string
	noUploads, open bool
	retention       retentionFlag
}

func (f *serveFlags) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	f.loki.registerLive(flags)
	flags.StringArrayVar(&f.follow, "follow", nil, "follow the log file at this `path` (repeatable)")
	f.direct.register(flags)
	f.logs.register(flags)

	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "watch the cluster in this `file` (default: the pod's own cluster, else none)")
	flags.StringVar(&f.context, "context", "", "`name` of the kubeconfig's context (default: its current one)")
	flags.StringSliceVar(&f.namespaces, "namespace", nil, "watch and repair only the namespace of this `name` (repeatable; default: all)")
	f.repair.register(flags)
	f.proof.register(flags)
	f.pods.register(flags)
	f.beyond.register(flags)
	f.leader.register(flags)
	f.notify.register(flags)
	f.grafana.register(flags)

	flags.StringVar(&f.listen, "listen", "127.0.0.1:9740", "`address` of the dashboard; port 0 picks a free one")
	flags.StringVar(&f.dataDir, "data-dir", "", "`folder` of the store (default: $XDG_STATE_HOME/tokenwatch, else ~/.local/state/tokenwatch)")
	f.retention.register(flags)
	flags.BoolVar(&f.noUploads, "no-uploads", false, "turn pasting off")
	f.access.register(flags)
	flags.BoolVar(&f.open, "open", false, "open the dashboard in a browser, if there is one")
}

// check refuses flags that contradict each other, or would have no effect.
func (f *serveFlags) check() error {
	if err := f.leader.check(f.direct.push); err != nil {
		return err
	}
	if err := f.access.check(f.direct.push); err != nil {
		return err
	}
	if err := f.loki.check(); err != nil {
		return err
	}
	switch {
	case !f.loki.given() && !f.direct.push && f.loki.ClusterLabel != "":
		return errors.New("--loki-cluster-label needs --loki-url or --push")
	case slices.Contains(f.follow, ""):
		return errors.New("--follow needs a path")
	}
	return nil
}
