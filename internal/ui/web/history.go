package web

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/internal/audit"
)

// maxHistory bounds the page of a patch that has been repaired for months.
const maxHistory = 200

// history is what the audit log says about one object, oldest first.
type history struct {
	Records []audit.Record
	// Earlier counts the records that are left out.
	Earlier int
	// Unavailable is set if the log, or its packed part, could not be read. A decision does not depend on it.
	Unavailable bool
}

// latestRecords stand open. The older ones are folded.
const latestRecords = 8

// Older are the records before Latest.
func (h history) Older() []audit.Record { return h.Records[:max(0, len(h.Records)-latestRecords)] }

// Latest are the last few records.
func (h history) Latest() []audit.Record { return h.Records[len(h.Older()):] }

func (s *Server) history(v *visit, uid types.UID) history {
	if v.cluster.Trouble != "" {
		return history{Unavailable: true}
	}
	ctx, cancel := context.WithTimeout(v.Context(), longWait)
	defer cancel()
	records, err := audit.About(ctx, v.cluster.gate.Client, uid)
	if err != nil {
		logFailure(v, err)
	}
	// An intent says nothing that its outcome does not.
	records = slices.DeleteFunc(records, func(record audit.Record) bool { return record.Stage == audit.Intent })
	earlier := max(0, len(records)-maxHistory)
	return history{Records: records[earlier:], Earlier: earlier, Unavailable: err != nil}
}
