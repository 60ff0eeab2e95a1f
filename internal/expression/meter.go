package expression

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

const bytesPerUnit = 10

// meter counts what the calls of one evaluation are about to cost.
type meter struct {
	spent, limit int64
	// operands holds, for each call, those that have passed their tolls.
	operands map[int64][]ref.Val
}

// charge stops the evaluation as the library's own limit does: an error value could be absorbed by || or &&.
func (m *meter) charge(cost int64) {
	if m.spent += cost; m.spent > m.limit {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: ErrTooCostly.Error()})
	}
}

// weigh charges for going through all of a value. A part counts each time it appears, though it is stored once.
func (m *meter) weigh(value ref.Val) {
	switch value := value.(type) {
	case *types.Optional:
		if value.HasValue() {
			m.weigh(value.GetValue())
		}
	case traits.Mapper:
		m.charge(2 + 4*count(value))
		for keys := value.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			m.weigh(key)
			m.weigh(value.Get(key))
		}
	case traits.Lister:
		m.charge(1 + count(value))
		for i := range count(value) {
			m.weigh(value.Get(types.Int(i)))
		}
	default:
		m.charge(length(value) / bytesPerUnit)
	}
}

func (m *meter) weighAll(values []ref.Val) {
	for _, value := range values {
		m.weigh(value)
	}
}

// price charges for a call: for going through its operands, and for what it does beyond that.
func (m *meter) price(function string, operands []ref.Val) {
	first, last := operands[0], operands[len(operands)-1]
	if _, inMap := last.(traits.Mapper); inMap && function == operators.In {
		m.weigh(first)
		return
	}
	if function == "size" {
		m.charge(length(first) / bytesPerUnit)
		return
	}
	before := m.spent
	m.weighAll(operands)
	m.priceLibrary(function, operands, m.spent-before)
	if len(operands) < 2 {
		return
	}
	second := operands[1]
	switch function {
	case "replace":
		m.charge(occurrences(first, second) * (1 + length(operands[2])) / bytesPerUnit)
	case "split":
		m.charge(2 * occurrences(first, second))
	case "join":
		m.charge(count(first) * length(second) / bytesPerUnit)
	case "indexOf", "lastIndexOf":
		m.charge(length(first) * length(second) / (10 * bytesPerUnit))
	case "format":
		// A number can print as hundreds of digits.
		m.charge(16 * (m.spent - before))
	case "matches", "find":
		m.priceMatch(first, second)
	case "findAll":
		// Each match may look at all of the text that is left.
		unpriced := m.spent
		m.priceMatch(first, second)
		m.charge((m.spent-unpriced)*(length(first)/100) + length(first))
	case "getFullYear", "getMonth", "getDayOfYear", "getDayOfMonth", "getDate", "getDayOfWeek", "getHours", "getMinutes", "getSeconds", "getMilliseconds":
		// The time zone is read from a file each time.
		m.charge(200)
	}
}

var exponent = regexp.MustCompile(`[eE][+-]?0*[1-9][0-9]{3}`)

// priceLibrary charges for what Kubernetes' and CEL's further libraries do beyond going through operands of this weight.
func (m *meter) priceLibrary(function string, operands []ref.Val, weight int64) {
	first := operands[0]
	switch function {
	case "sets.contains", "sets.equivalent", "sets.intersects", "distinct":
		m.charge(weight * max(count(first), count(operands[len(operands)-1])) / 2)
	case "sort", "@sortByAssociatedKeys":
		m.charge(8 * weight)
	case "lists.range":
		size, _ := first.(types.Int)
		m.charge(min(max(0, int64(size)), maxBudget))
	case "quantity", "isQuantity":
		// A quantity is worked out to all of its digits, of which an exponent can stand for billions.
		if m.charge(length(first) * length(first) / bytesPerUnit); exponent.MatchString(text(first)) {
			m.charge(maxBudget)
		}
	case "check":
		// It is a request to the API server. Two fit into an evaluation, as they do in Kubernetes.
		m.charge(2 * maxCost / 5)
	case "url", "semver":
		// Later calls go through the result again, and cannot weigh it.
		m.charge(50 * length(first))
	}
}

// priceLoop grows faster than the turns, as the library's cost tracker searches a stack that each turn adds to.
func (m *meter) priceLoop(over ref.Val, body int64) {
	turns := count(over)
	m.charge(turns * body * (1000 + turns) / 1000)
}

var (
	ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	wideRange   = regexp.MustCompile(`-([^\x00-\x7f]|\\x\{)`)
)

// priceMatch charges for parsing, compiling and running a pattern, which each call does anew.
func (m *meter) priceMatch(subject, pattern ref.Val) {
	source := text(pattern)
	// The parser copies a table for each Unicode class, and folds the case of a range one character at a time.
	m.charge(4*int64(len(source)) + 500*int64(strings.Count(source, `\p`)+strings.Count(source, `\P`)))
	if ignoresCase.MatchString(source) {
		m.charge(50_000 * int64(len(wideRange.FindAllStringIndex(source, -1))))
	}
	if parsed, err := syntax.Parse(source, syntax.Perl); err == nil {
		m.charge(instructions(parsed) * (2 + length(subject)/(2*bytesPerUnit)))
	}
}

// instructions is about the size of a pattern's program, without building that.
func instructions(re *syntax.Regexp) int64 {
	size := int64(1 + len(re.Rune))
	if re.Op == syntax.OpCharClass {
		size = int64(1 + len(re.Rune)/8)
	}
	for _, sub := range re.Sub {
		size += instructions(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= int64(max(1, re.Min, re.Max))
	}
	return size
}

func text(value ref.Val) string {
	s, _ := value.(types.String)
	return string(s)
}

// length is the bytes of a string or of bytes, and 0 for anything else.
func length(value ref.Val) int64 {
	if raw, ok := value.(types.Bytes); ok {
		return int64(len(raw))
	}
	return int64(len(text(value)))
}

// count is the members of a list or a map, and 0 for anything else.
func count(value ref.Val) int64 {
	switch value.(type) {
	case traits.Lister, traits.Mapper:
		size, _ := value.(traits.Sizer).Size().(types.Int)
		return int64(size)
	}
	return 0
}

func occurrences(in, of ref.Val) int64 { return int64(strings.Count(text(in), text(of))) }
