package literal

import "math"

// commonText stands for what most log lines contain.
const commonText = `{"level":"info","ts":"msg":"message":"time":"error":"logger":"caller":"controller":"controllerGroup":` +
	`"controllerKind":"namespace":"name":"reconcileID":"request":"duration":"status":"source":"object":"resource":"response":` +
	` Starting Started Finished syncing Reconciling reconciled successfully Successfully failed to Failed to error: Error ` +
	`authentication authorization certificate connection container operation operator service server client context update ` +
	`Updated created deleted completed timeout token Token secret Secret the server is not for the with from leader lease cache ` +
	`kubernetes slurmctld slurm_ _rpc_ version condition waiting for http https:// info warning debug time= level= msg=`

const countBits = 16

// rarity counts the grams of some text, by their hash.
type rarity [1 << countBits]uint16

func (r *rarity) of(gram uint32) *uint16 { return &r[hash(gram)>>(hashBits-countBits)] }

func (r *rarity) count(text []byte) {
	for ; len(text) >= gramSize; text = text[1:] {
		if n := r.of(gramAt(text, 0)); *n < math.MaxUint16 {
			*n++
		}
	}
}

// rarest returns where the least common gram of l starts, among those at every stride-th place from first.
func (r *rarity) rarest(l []byte, first, stride int) int {
	best := first
	for i := first; i+gramSize <= len(l); i += stride {
		if *r.of(gramAt(l, i)) < *r.of(gramAt(l, best)) {
			best = i
		}
	}
	return best
}

// rarestWindow returns where to start the size bytes of l around the gram at offset, so that they hold the least common gram.
func (r *rarity) rarestWindow(l []byte, offset, size int) int {
	from, to := max(0, offset+gramSize-size), min(len(l), offset+size)
	return min(offset, to-size, from+r.rarest(l[from:to], 0, 1))
}
