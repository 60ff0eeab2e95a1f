// Package archive packs the audit log, exports it on a schedule, prunes what is exported, and watches the backlog.
package archive
