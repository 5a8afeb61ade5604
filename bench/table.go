package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
)

const megabyte = 1e6

func printTable(out io.Writer, rows []row) {
	fmt.Fprintln(out, "| Log | Program | Time | MB/s | CPU time | Peak memory | Speed, mtail = 1 |")
	fmt.Fprintln(out, "|---|---|--:|--:|--:|--:|--:|")
	for _, r := range rows {
		size := float64(r.log.Bytes) / megabyte
		title := fmt.Sprintf("%s (%.0f MB)", r.title, size)
		for _, p := range []struct {
			name string
			usage
		}{{"**analyze**", r.analyze}, {"mtail", r.mtail}, {"`rg -cF`", r.ripgrep}} {
			if p.usage == (usage{}) {
				continue
			}
			var took, rate, ratio string
			if seconds := p.wall.Seconds(); seconds > 0 {
				took, rate = fmt.Sprintf("%.2f s", seconds), fmt.Sprintf("%.0f", size/seconds)
				if r.mtail.wall > 0 {
					ratio = fmt.Sprintf("%.1f", r.mtail.wall.Seconds()/seconds)
				}
			}
			fmt.Fprintf(out, "| %s | %s | %s | %s | %.2f s | %.0f MB | %s |\n", title, p.name, took, rate, p.cpu.Seconds(), float64(p.peakBytes)/megabyte, ratio)
			title = ""
		}
	}
	fmt.Fprintf(out, "\nMeasured on %d cores (%s), with %s.\n", runtime.NumCPU(), machine(), runtime.Version())
}

func machine() string {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if m := regexp.MustCompile(`(?m)^model name\s*: (.*)$`).FindSubmatch(info); m != nil {
		return string(m[1]) + ", " + platform
	}
	return platform
}
