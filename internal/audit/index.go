package audit

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
)

// A pack's labels let the API server pick the packs that a reader needs. They have no prefix, as a
// year of the log has half a million of them, and etcd stores each twice.
const (
	labelLast     = "last"
	labelEarliest = "earliest"
	labelLatest   = "latest"
	// keyLength gives 33 million keys. Two names that share one cost a reader a pack read in vain.
	keyLength = 5
)

// indexKey is the label of the packs that mention a name or a UID. It is the same for all the
// spellings that a Selection accepts: in any case, and with or without a namespace and a kind.
func indexKey(name string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(strings.ToUpper(name[strings.LastIndex(name, "/")+1:]))))
	return base32.StdEncoding.EncodeToString(sum[:keyLength])[:keyLength]
}

// names returns all that a record can be selected by.
func (r Record) names() []string {
	var names []string
	if r.Proposal != nil {
		names = append(names, r.Proposal.Name, string(r.Proposal.UID))
	}
	if r.Patch != nil {
		names = append(names, string(r.Patch.UID))
	}
	if r.Actor != nil {
		names = append(names, r.Actor.Username, r.Actor.Subject, r.Actor.Email)
	}
	for _, target := range r.AllTargets() {
		names = append(names, target.Name)
	}
	return names
}

// index returns the labels of a pack.
func index(pack *v1alpha1.AuditPackSpec, records []Record) map[string]string {
	labels, earliest := map[string]string{}, pack.Latest
	for _, record := range records {
		earliest = min(earliest, max(0, record.Time.Unix()))
		for _, name := range record.names() {
			labels[indexKey(name)] = ""
		}
	}
	for label, value := range map[string]int64{labelLast: pack.Last, labelEarliest: earliest, labelLatest: pack.Latest} {
		labels[label] = strconv.FormatInt(value, 10)
	}
	return labels
}

// query is the terms of a label selector for packs.
type query []string

// opening picks the packs in which a selection's time range may begin.
func (s Selection) opening() query {
	if s.Since.Unix() <= 0 {
		return nil
	}
	return query{fmt.Sprint(labelLatest, ">", s.Since.Unix()-1)}
}

// narrowing picks, once the time range has begun, the packs that may hold a selected record.
func (s Selection) narrowing() (q query) {
	if !s.Until.IsZero() {
		q = append(q, fmt.Sprint(labelEarliest, "<", max(0, s.Until.Unix())+1))
	}
	for _, name := range []string{s.Proposal, s.Target, s.Actor} {
		if name != "" {
			q = append(q, indexKey(name))
		}
	}
	return q
}
