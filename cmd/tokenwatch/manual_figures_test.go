package main

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// cellAddress is how a row of a table begins, and the heading of a column.
type cellAddress struct{ row, column string }

// headlineSources has, for each row of the README's Figures, where
// docs/performance.md gives each of its measured numbers.
var headlineSources = [][]cellAddress{
	{{"**Time expired**", "With tokenwatch"}, {"**Time expired**", "Without"}, {"Stall to repair, median", "With tokenwatch"}},
	{{"Mixed (", "Time"}, {"Mixed (", "Peak memory"}, {"Mixed (", "Speed, mtail = 1"}},
	{{"Dense (", "Time"}, {"Dense (", "Peak memory"}, {"Dense (", "Speed, mtail = 1"}},
	{{"`LoadMixed`", "Cores busy"}, {"`LoadMixed`", "Peak memory"}},
}

var figure = regexp.MustCompile(`\d+(,\d{3})*(\.\d+)?`)

func TestManualHeadlineFiguresAreThoseMeasured(t *testing.T) {
	_, section, _ := strings.Cut(manualText(t, "README.md"), "\n## Figures\n")
	performance := manualText(t, "docs/performance.md")
	found := tablesIn(section)
	if len(found) == 0 || len(found[0]) != 1+len(headlineSources) {
		t.Fatalf("the README's Figures must be a table with a row for each of the %d headlineSources", len(headlineSources))
	}
	for i, row := range found[0][1:] {
		what, shown, sources := row[0], figure.FindAllString(row[1], -1), headlineSources[i]
		for _, setting := range figure.FindAllString(what, -1) {
			if !slices.Contains(figure.FindAllString(performance, -1), setting) {
				t.Errorf("%s: docs/performance.md has no %s", what, setting)
			}
		}
		if len(shown) != len(sources) {
			t.Errorf("%s: the README has the figures %q, but headlineSources has %q", what, shown, sources)
			continue
		}
		for j, source := range sources {
			if measured := figure.FindString(cellAt(performance, source)); !roundsTo(measured, shown[j]) {
				t.Errorf("%s: the README says %s, but docs/performance.md has %q at %q", what, shown[j], measured, source)
			}
		}
	}
}

func manualText(t *testing.T, name string) string {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(checkout, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(source)
}

// markdownTable is rows of cells, the headings first.
type markdownTable [][]string

func tablesIn(page string) (found []markdownTable) {
	for paragraph := range strings.SplitSeq(page, "\n\n") {
		var table markdownTable
		for line := range strings.Lines(paragraph) {
			if strings.HasPrefix(line, "| ") {
				cells := strings.Split(strings.Trim(line, "|\n"), "|")
				for i := range cells {
					cells[i] = strings.TrimSpace(cells[i])
				}
				table = append(table, cells)
			}
		}
		if table != nil {
			found = append(found, table)
		}
	}
	return found
}

// cellAt returns "" if no table has such a cell.
func cellAt(page string, at cellAddress) string {
	for _, table := range tablesIn(page) {
		column := slices.Index(table[0], at.column)
		row := slices.IndexFunc(table, func(cells []string) bool { return strings.HasPrefix(cells[0], at.row) })
		if column >= 0 && row >= 0 {
			return table[row][column]
		}
	}
	return ""
}

// roundsTo reports whether shown is measured, to as many decimals as it has.
func roundsTo(measured, shown string) bool {
	exact, errExact := strconv.ParseFloat(strings.ReplaceAll(measured, ",", ""), 64)
	rounded, errRounded := strconv.ParseFloat(strings.ReplaceAll(shown, ",", ""), 64)
	_, decimals, _ := strings.Cut(shown, ".")
	scale := math.Pow10(len(decimals))
	return errExact == nil && errRounded == nil && math.Round(exact*scale) == math.Round(rounded*scale)
}
