package main

import (
	"slices"
	"strings"
	"testing"
)

func TestGrafanaLinksSelectWhatLokiIsAskedFor(t *testing.T) {
	f := grafanaFlags{url: "https://grafana.example"}
	own := lokiSpec{Selectors: []string{`{app="x"}`}}
	for _, c := range []struct {
		lokis []lokiSpec
		want  []string
	}{
		{nil, []string{operatorSelector}},
		{[]lokiSpec{own, own}, own.Selectors},
		{[]lokiSpec{{}, own}, []string{`{app="x"}`, operatorSelector}},
	} {
		if got, err := f.options(c.lokis); err != nil || !slices.Equal(got.Selectors, c.want) {
			t.Errorf("got %+v, %v; want %v", got, err, c.want)
		}
	}
	for bad, cause := range map[grafanaFlags]string{{datasource: "logs"}: "needs --grafana-url", {url: "grafana:3000"}: "http or https"} {
		if _, err := bad.options(nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: %v", bad, err)
		}
	}
}
