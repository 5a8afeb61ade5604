package ingest

import "fmt"

// damage tallies what was left out of an input, by reason.
type damage []omission

// omission is one reason, the first line that it applied to, and how often it did.
type omission struct {
	why          string
	first, count int
}

func (d *damage) add(line int, why string) {
	for i := range *d {
		if (*d)[i].why == why {
			(*d)[i].count++
			return
		}
	}
	*d = append(*d, omission{why, line, 1})
}

func (d damage) notes() []string {
	var notes []string
	for _, k := range d {
		where := fmt.Sprintf("line %d", k.first)
		if k.count > 1 {
			where += fmt.Sprintf(" and %d more", k.count-1)
		}
		notes = append(notes, fmt.Sprintf("skipped at %s: %s", where, k.why))
	}
	return notes
}
