package hub

import "github.com/prometheus/client_golang/prometheus"

var up = prometheus.NewDesc("countersign_fleet_member_up", "1 while this replica of the hub has a line to the member, and 0 while it is stale.", []string{"cluster"}, nil)

// Describe implements prometheus.Collector.
func (*Hub) Describe(into chan<- *prometheus.Desc) { into <- up }

// Collect implements prometheus.Collector.
func (h *Hub) Collect(into chan<- prometheus.Metric) {
	for _, m := range h.Members() {
		value := 0.0
		if m.Trouble == "" {
			value = 1
		}
		into <- prometheus.MustNewConstMetric(up, prometheus.GaugeValue, value, m.Name)
	}
}
