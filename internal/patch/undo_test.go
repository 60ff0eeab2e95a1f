package patch_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
)

// keys is how an API server says that the items of v are known by port and protocol.
const keys = `metadata: {managedFields: [{fieldsV1: {"f:v": {'k:{"port":53,"protocol":"TCP"}': {}}}}]}, `

func TestAnUndoFindsItsItems(t *testing.T) {
	const (
		spot, gpu = "{key: spot, effect: NoExecute, seconds: %d}", "{key: gpu, effect: NoExecute, seconds: %d}"
		lost      = "lost"
		left      = "left"
	)
	list := func(format string, args ...any) string { return "[" + fmt.Sprintf(format, args...) + "]" }
	seconds := op("replace", "/v/@/seconds", `item.key.endsWith("pot")`, "value: 300")
	verbose := op("replace", "/v/@", `item.startsWith("-v=")`, `value: "-v=5"`)
	for name, c := range map[string]struct{ schema, start, spec, meanwhile, end, says string }{
		"reversed":                           {"", list(spot+","+gpu, 60, 300), seconds, list(gpu+","+spot, 300, 300), list(gpu+","+spot, 300, 60), ""},
		"beside one with its key":            {"", list(spot, 60), seconds, list("{key: spot, effect: NoSchedule, seconds: 300},"+spot, 300), list("{key: spot, effect: NoSchedule, seconds: 300},"+spot, 60), ""},
		"replaced by a lookalike":            {"", list(spot, 60), seconds, "[{key: spot, effect: NoSchedule, seconds: 300}]", "", lost},
		"doubled":                            {"", list(spot, 60), seconds, list(spot+","+spot, 300, 300), "", lost},
		"given another value":                {"", list(spot, 60), seconds, list(spot, 7), "", left},
		"a word after an insert":             {"", "[-a, -v=1]", verbose, "[-b, -a, -v=5]", "[-b, -a, -v=1]", ""},
		"a word that was changed":            {"", "[-a, -v=1]", verbose, "[-a, -v=3]", "", lost},
		"words that became equal":            {"", "[-v=1, -v=2]", op("replace", "/v/@", "true", `value: "-v=5", matchPolicy: All`), "[-a, -v=5, -v=5]", "[-a, -v=1, -v=2]", ""},
		"by both keys of a schema":           {keys, "[{port: 53, protocol: TCP, host: 1}]", op("replace", "/v/@/host", "true", "value: 2"), "[{port: 53, protocol: UDP, host: 2}, {port: 53, protocol: TCP, host: 2, name: dns}]", "[{port: 53, protocol: UDP, host: 2}, {port: 53, protocol: TCP, host: 1, name: dns}]", ""},
		"by its name, whatever else changes": {"", "[{name: a, image: x, size: 1}]", op("replace", "/v/@/size", "true", "value: 2"), "[{name: a, image: z, size: 2}]", "[{name: a, image: z, size: 1}]", ""},

		"a whole list, leaf by leaf": {"", "[{name: a, image: x}, {name: gone}, {name: b}]", "patch: {v: [{name: a, image: x, root: true}, {name: b}, {name: debug, image: d}]}",
			"[{name: first}, {name: a, image: z, root: true}, {name: b}, {name: debug, image: e}]", "[{name: first}, {name: a, image: z}, {name: gone}, {name: b}]", ""},
		"a whole list, whose leaf was changed":  {"", "[{name: a, size: 1, image: x}]", "patch: {v: [{name: a, size: 2, image: z}]}", "[{name: a, size: 3, image: z}]", "[{name: a, size: 3, image: x}]", left},
		"a whole list, whose item is gone":      {"", "[{name: a, size: 1}, {name: b}]", "patch: {v: [{name: a, size: 2}, {name: b}]}", "[{name: b}]", "", lost},
		"a whole list's order":                  {"", "[{name: a}, {name: b}]", "patch: {v: [{name: b}, {name: a}]}", "[{name: b}, {name: c}, {name: a}]", "[{name: a}, {name: c}, {name: b}]", ""},
		"words that were added":                 {"", "[-a]", "patch: {v: [-a, -debug, -trace]}", "[-b, -a, -debug]", "[-b, -a]", ""},
		"a word that someone replaced":          {"", "[-level, info]", "patch: {v: [-level, debug]}", "[-level, warn]", "", left},
		"a flag that is given many times":       {"", "[-set, x]", "patch: {v: [-set, a, -set, x]}", "[-set, p, -set, a, -set, x]", "[-set, p, -set, x]", ""},
		"words that cannot be told apart":       {"", "[-v]", "patch: {v: [-v, -v]}", "[-v, -v, -v]", "", lost},
		"our value after another flag":          {"", `[-workers, "2"]`, `patch: {v: [-workers, "8"]}`, `[-workers, "4", -timeout, "8"]`, "", left},
		"a selected value after another flag":   {"", `[-min, "1", -max, "9"]`, op("replace", "/v/@", `item in ["1", "5"]`, `value: "5"`), `[-min, "3", -max, "5"]`, "", lost},
		"a flag that moved with its value":      {"", `[-min, "1", -max, "9"]`, `patch: {v: [-min, "5", -max, "9"]}`, `[-max, "5", -min, "5"]`, `[-max, "5", -min, "1"]`, ""},
		"an added flag with another value":      {"", "[-port, p]", "patch: {v: [-port, p, -log, debug]}", "[-port, p, -log, info]", "", left},
		"an added word that was edited":         {"", "[-a]", "patch: {v: [-a, -x, -skip=one]}", "[-a, -x, -skip=one+two]", "[-a, -skip=one+two]", left},
		"an added word that was replaced":       {"", "[-a]", "patch: {v: [-a, -x]}", "[-a, -z]", "", left},
		"words that someone put back":           {"", "[-a, -level, info]", "patch: {v: [-a]}", "[-a, -level, warn]", "", left},
		"an added item with a new setting":      {"", list(gpu, 1), "patch: {v: " + list(gpu+","+spot, 1, 60) + "}", list(spot+","+gpu, 90, 1), list(gpu, 1), ""},
		"an added item beside a lookalike":      {"", list(gpu, 1), "patch: {v: " + list(gpu+","+spot, 1, 60) + "}", list("{key: spot, effect: NoSchedule, seconds: 60},"+gpu+","+spot, 1, 60), list("{key: spot, effect: NoSchedule, seconds: 60},"+gpu, 1), ""},
		"an item in the place of a similar one": {"", list(gpu, 1), "patch: {v: " + list(spot, 1) + "}", list(spot, 90), list(gpu, 1), ""},
		"an added item that may be edited":      {"", list(gpu, 1), "patch: {v: " + list(gpu+","+spot, 1, 60) + "}", list("{key: spot, effect: NoSchedule, seconds: 60},"+gpu, 1), "", lost},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			start, live := object(g, c.schema+"v: "+c.start), object(g, c.schema+"v: "+c.meanwhile)
			change, err := patch.Apply(spec(g, c.spec), start)
			g.Expect(err).NotTo(HaveOccurred())
			record := patch.Record{Fields: patch.Pin(change.Fields, start)}
			g.Expect(record.Restore(change.After).After).To(Equal(start), "at once")

			undo := record.Restore(live)
			if c.end == "" {
				g.Expect(undo.Fields).To(BeEmpty())
				g.Expect(undo.After).To(Equal(live))
			} else {
				g.Expect(undo.After).To(Equal(object(g, c.schema+"v: "+c.end)))
				g.Expect(record.Confirm(undo.Fields, undo.After).Restored()).To(HaveLen(len(undo.Fields)))
			}
			said := strings.Repeat(lost, min(len(undo.Lost), 1)) + strings.Repeat(left, min(len(undo.Left), 1))
			g.Expect(said).To(Equal(c.says), "lost: %v, left: %v", undo.Lost, undo.Left)
		})
	}
}

func TestARecordOfFormatV1IsNotTrustedByItsIndex(t *testing.T) {
	const zone, host = "{topology: example.com/zone, skew: %d}", "{topology: example.com/host, skew: 3}"
	stored := []v1alpha1.FieldChange{{Path: "/v/0/skew", Before: "1", After: "3"}}
	for _, c := range []struct{ live, end string }{
		{fmt.Sprintf(zone+","+host, 3), fmt.Sprintf(zone+","+host, 1)},
		{fmt.Sprintf(host+","+zone, 3), fmt.Sprintf(host+","+zone, 1)},
		{host, host},
	} {
		g := NewWithT(t)
		live := object(g, "v: ["+c.live+"]")
		change, _ := patch.Apply(spec(g, op("replace", "/v/@/skew", `item.topology.endsWith("zone")`, "value: 3")), live)
		undo := patch.Record{Fields: patch.Anchor(stored, change, live)}.Restore(live)
		g.Expect(undo.After).To(Equal(object(g, "v: ["+c.end+"]")))
		g.Expect(undo.Lost).To(HaveLen(1 - len(undo.Fields)))
	}
}

// Whatever a whole list was turned into, undoing that around someone else's new item gives the old list and that item.
func TestAnUndoOfAWholeListKeepsWhatOthersAdd(t *testing.T) {
	g := NewWithT(t)
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		form := []string{"{name: n%d, size: %d}", "{key: k%d, size: %d}", "w%d=%d"}[seed%3]
		draw := func() (items []string) {
			for _, n := range random.Perm(5)[:random.IntN(5)] {
				items = append(items, fmt.Sprintf(form, n, random.IntN(2)))
			}
			return items
		}
		before, after, theirs := draw(), draw(), strings.ReplaceAll(fmt.Sprintf(form, 9, 9), "size", "other")
		of := func(items []string) map[string]any { return object(g, "v: ["+strings.Join(items, ",")+"]") }
		record := patch.Record{Fields: []v1alpha1.FieldChange{{Path: "/v", Before: fieldpath.Lookup(of(before), "/v"), After: fieldpath.Lookup(of(after), "/v")}}}

		undo := record.Restore(of(slices.Insert(slices.Clone(after), random.IntN(len(after)+1), theirs)))
		items, added := undo.After["v"].([]any), of([]string{theirs})["v"].([]any)[0]
		g.Expect(items).To(ContainElement(added), "seed %d", seed)
		rest := slices.DeleteFunc(items, func(item any) bool { return fmt.Sprint(item) == fmt.Sprint(added) })
		g.Expect(rest).To(Equal(of(before)["v"]), "seed %d: %v to %v", seed, before, after)
		g.Expect(slices.Concat(undo.Left, undo.Lost)).To(BeEmpty(), "seed %d", seed)
	}
}

func TestAListThatWasUndoneInPartIsNotWrittenAgain(t *testing.T) {
	g := NewWithT(t)
	record := patch.Record{Fields: []v1alpha1.FieldChange{{Path: "/v", Before: `[{"name":"a","size":1},{"name":"b"}]`, After: `[{"name":"a","size":2}]`}}}
	first := record.Restore(object(g, "v: [{name: c}]"))
	g.Expect(first.After).To(Equal(object(g, "v: [{name: b}, {name: c}]")))

	record = record.Confirm(first.Fields, first.After)
	g.Expect(record.Restored()).To(BeEmpty())
	g.Expect(record.Restore(object(g, "v: [{name: c}]"))).To(And(HaveField("Fields", BeEmpty()), HaveField("Lost", ConsistOf("/v"))))
}
