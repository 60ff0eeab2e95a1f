package archive

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	backlogSegments = gauge("countersign_audit_backlog_segments", "Audit segments that are not exported yet.")
	backlogBytes    = gauge("countersign_audit_backlog_bytes", "Size of the audit segments that are not exported yet.")
	backlogLimit    = gauge("countersign_audit_backlog_limit_bytes", "Backlog at which new Proposals are refused; 0 if there is no limit.")
	storedBytes     = gauge("countersign_audit_stored_bytes", "Size of the audit segments that are not pruned yet.")
	keyMissing      = gauge("countersign_signing_key_missing", "1 while signed data exists and the signing key does not.")
	lastExport      = gauge("countersign_audit_last_export_timestamp_seconds", "When this replica last finished a scheduled export.")
	exportFailures  = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "countersign_audit_export_failures_total", Help: "Scheduled exports and prunes that failed.",
	})
	packFailures = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "countersign_audit_pack_failures_total", Help: "Attempts to pack the audit log that failed.",
	})
)

func gauge(name, help string) prometheus.Gauge {
	return promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
}
