package expression_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/expression"
)

func admit(t *testing.T, source string) (any, error) {
	g := NewWithT(t)
	l, err := expression.Admission()
	g.Expect(err).NotTo(HaveOccurred())
	program, err := l.Compile(source)
	if err != nil {
		return nil, err
	}
	return program.Eval(t.Context(), map[string]any{expression.Object: large()["item"]}, &expression.Budget{})
}

func TestAdmissionHasKubernetesLibraries(t *testing.T) {
	for _, source := range []string{
		`quantity("500m").add(quantity("1e3")).isLessThan(quantity("1Ki")) && !isQuantity("much")`,
		`url("https://example.com/a").getHost() == "example.com"`,
		`"web:12".find("[0-9]+") == "12" && "a1b2".findAll("[0-9]") == ["1", "2"]`,
		`object.few.isSorted() && object.few.sum() == 435 && [2, 1, 2].distinct().sort() == [1, 2]`,
		`object.few.sortBy(x, -x)[0] == 29 && lists.range(3) == [0, 1, 2] && sets.contains(object.few, [3])`,
		`cidr("10.0.0.0/8").containsIP(ip("10.1.2.3"))`,
		`!format.dns1123Label().validate("web").hasValue()`,
		`semver("1.2.3").isLessThan(semver("v1.10", true))`,
		`object.table.all(key, value, key == "a" && value == 1) && object.table.transformMap(k, v, v + 1).a == 2`,
		`object.?missing.orValue("A").lowerAscii() == "a"`,
	} {
		NewWithT(t).Expect(admit(t, source)).To(BeEquivalentTo(true), source)
	}
}

func TestAdmissionsLibrariesAreBounded(t *testing.T) {
	for _, source := range []string{
		`quantity("1e-2000000000").isInteger()`,
		`isQuantity("1E+0002000000000") || true`,
		`isQuantity(object.word.replace("a", "99999"))`,
		`lists.range(object.many[19999] * 40).size() > 0`,
		`sets.equivalent(object.many, object.many)`,
		`object.many.distinct().size() > 0`,
		`object.some.all(x, object.some.sort().size() > 0)`,
		`object.text.find("(a?){1000}b") == ""`,
		`object.half.findAll("a*c|a").size() > 0`,
		`[url("https://a/?" + object.half)].all(u, object.some.all(x, u.getQuery().size() > 0))`,
	} {
		NewWithT(t).Expect(admit(t, source)).Error().To(MatchError(expression.ErrTooCostly), source)
	}
}
