package patch

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Pause is a stop to writes. The zero Pause is none.
type Pause struct {
	// Until is zero for an annotation that cannot be read. Whoever wrote it meant to stop writes, so it holds until it is mended.
	Until time.Time
	Why   string
}

// ParsePause reads an RFC 3339 time, or a date, which stands for its start in UTC.
func ParsePause(value string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if until, err := time.Parse(layout, value); err == nil {
			return until.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is neither an RFC 3339 time nor a date such as 2030-01-31", value)
}

// PauseOf returns a pause that is in force for a patch: an annotation's, or else the one that an approver has chosen.
func PauseOf(p v1alpha1.Patch, target map[string]any, now time.Time) Pause {
	pause := Paused(p.GetAnnotations(), target, now)
	if by, until := standing.ChosenPause(p); pause.Why == "" && now.Before(until) {
		return Pause{Until: until, Why: fmt.Sprintf("Paused until %s by %s.", until.UTC().Format(time.RFC3339), by)}
	}
	return pause
}

// Paused returns a pause that an annotation puts on a patch, on its target or on the target's pod template.
func Paused(own map[string]string, target map[string]any, now time.Time) Pause {
	of := func(path ...string) map[string]string {
		annotations, _, _ := unstructured.NestedStringMap(target, append(path, "metadata", "annotations")...)
		return annotations
	}
	for _, place := range []struct {
		name        string
		annotations map[string]string
	}{
		{"this patch", own},
		{"the target", of()},
		{"the target's pod template", of("spec", "template")},
		{"the target's pod template", of("spec", "jobTemplate", "spec", "template")},
	} {
		for _, key := range []string{v1alpha1.AnnotationPauseUntil, v1alpha1.AnnotationKubexPauseUntil} {
			value := place.annotations[key]
			if value == "" {
				continue
			}
			if until, err := ParsePause(value); err != nil {
				return Pause{Why: fmt.Sprintf("Paused until %s on %s is mended: %v.", key, place.name, err)}
			} else if now.Before(until) {
				return Pause{Until: until, Why: fmt.Sprintf("Paused until %s by %s on %s.", until.Format(time.RFC3339), key, place.name)}
			}
		}
	}
	return Pause{}
}
