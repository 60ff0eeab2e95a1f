package patch

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/internal/audit"
)

// record starts a record about the patch. The cause tells its event from the others of this cycle.
func (p *pass) record(kind audit.Type, stage audit.Stage, cause ...string) audit.Record {
	id := append([]string{string(kind), string(stage), string(p.object.GetUID()), p.grant.Digest, fmt.Sprint(p.status.Cycle)}, cause...)
	return audit.Record{
		ID: audit.ID(id...), Type: kind, Stage: stage,
		Proposal: p.grant.Proposal, Patch: new(p.object.Ref()), Target: new(p.object.Target()), Digest: p.grant.Digest,
	}
}

func (p *pass) noteGrantEnded(result, message string) {
	record := p.record(audit.TypeGrant, audit.Outcome, result)
	record.Result, record.Message = result, message
	p.records = append(p.records, record)
}

func (p *pass) flush(ctx context.Context) error {
	if len(p.records) == 0 {
		return nil
	}
	if err := p.Audit.Append(ctx, p.records...); err != nil {
		return err
	}
	p.records = nil
	return nil
}

// stamp spells a stored time the same before and after the API server has kept it.
func stamp(moment *metav1.MicroTime) string {
	if moment == nil {
		return ""
	}
	return fmt.Sprint(moment.UnixMicro())
}
