package loki

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"tokenwatch/model"
)

// recent is how much the first start reads before the backlog.
const recent = 15 * time.Minute

// position is what survives a restart. Times are in nanoseconds.
type position struct {
	// Queries is a hash. A corrected selector must read the history that the wrong one missed.
	Queries uint64 `json:"queries"`
	// Swept is how far the sweeps have come. The next one starts an overlap before it.
	Swept int64 `json:"swept"`
	// Polls read nothing before Floor. [Backlog, Floor) has yet to be read.
	Backlog int64 `json:"backlog"`
	Floor   int64 `json:"floor"`
}

// resume returns the stored position, or that of a first start.
func (p *Poller) resume(stored []byte, now time.Time) position {
	hash := xxhash.Sum64String(strings.Join(p.queries, "\n"))
	if stored != nil {
		var pos position
		switch err := json.Unmarshal(stored, &pos); {
		case err != nil:
			p.log.Warn("The stored position is damaged; reading the history again", "error", err)
		case pos.Queries != hash:
			p.log.Info("The selectors or rules have changed; reading the history again")
		case pos.Swept > now.Add(overlap).UnixNano():
			p.log.Warn("The stored position lies in the future; reading the history again")
		default:
			return pos
		}
	}
	now = now.Truncate(time.Second)
	floor := now.Add(-min(p.since, recent)).UnixNano()
	// Loki takes a number of up to ten digits for seconds.
	oldest := max(now.Add(-p.since).UnixNano(), 1e10)
	return position{Queries: hash, Swept: floor, Backlog: oldest, Floor: floor}
}

func (p position) encode() []byte {
	data, _ := json.Marshal(p) // numbers always encode
	return data
}

func (p position) backlog() model.Span {
	if p.Backlog >= p.Floor {
		return model.Span{}
	}
	return span(p.Backlog, p.Floor)
}

// span widens [from, to) to whole seconds.
func span(from, to int64) model.Span {
	return model.Span{From: model.At(time.Unix(0, from)), To: model.At(time.Unix(0, to).Add(time.Second - 1))}
}
