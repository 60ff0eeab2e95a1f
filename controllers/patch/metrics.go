package patch

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	drifts = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "countersign_drift_total", Help: "Times that a target was found to have lost its patched values.",
	})
	repairs = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "countersign_repairs_total", Help: "Writes that repaired drift.",
	})
)
