// Package archive exports the audit log on a schedule, prunes what is exported, and watches the backlog.
package archive
