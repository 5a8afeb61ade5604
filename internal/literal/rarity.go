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

// window returns where in l the n consecutive grams start that are least common.
func (r *rarity) window(l []byte, n int) int {
	best, bestCost := 0, math.MaxInt
	for from := 0; from+n+gramSize-1 <= len(l); from++ {
		cost := 0
		for i := from; i < from+n; i++ {
			cost += int(*r.of(gramAt(l, i)))
		}
		if cost < bestCost {
			best, bestCost = from, cost
		}
	}
	return best
}
