package web

import "strconv"

const pageSize = 50

// pager says which part of a list is shown. Its links are "" at the ends.
type pager struct {
	Label              string
	First, Last, Total int
	Previous, Next     string
}

// page cuts out the page that the parameter key asks for. One past the end gives the last, since live lists shrink.
func page[T any](b *board, key, label string, all []T) ([]T, pager) {
	pages := max(1, (len(all)+pageSize-1)/pageSize)
	n, _ := strconv.Atoi(b.query.Get(key)) // anything else is the first page
	n = min(max(n, 1), pages)
	p := pager{Label: label, First: (n-1)*pageSize + 1, Last: min(n*pageSize, len(all)), Total: len(all)}
	if n > 1 {
		p.Previous = b.with(key, strconv.Itoa(n-1))
	}
	if n < pages {
		p.Next = b.with(key, strconv.Itoa(n+1))
	}
	return all[p.First-1 : p.Last], p
}
