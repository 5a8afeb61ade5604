package metrics

import "github.com/prometheus/client_golang/prometheus"

// Deliveries counts requests to receivers, over all of an instance's terms as leader.
type Deliveries struct {
	sent, failed *prometheus.CounterVec
}

// NewDeliveries starts each receiver's counts at 0.
func NewDeliveries(receivers ...string) *Deliveries {
	d := &Deliveries{
		sent: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tokenwatch_notifications_total", Help: "Attempts to notify a receiver, including those that failed.",
		}, []string{"receiver"}),
		failed: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tokenwatch_notification_failures_total", Help: "Attempts to notify a receiver that failed.",
		}, []string{"receiver"}),
	}
	for _, r := range receivers {
		d.sent.WithLabelValues(label(r))
		d.failed.WithLabelValues(label(r))
	}
	return d
}

// Count takes the outcome of one attempt.
func (d *Deliveries) Count(receiver string, err error) {
	d.sent.WithLabelValues(label(receiver)).Inc()
	if err != nil {
		d.failed.WithLabelValues(label(receiver)).Inc()
	}
}
