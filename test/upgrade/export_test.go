package upgrade

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
)

// save keeps what a command of `countersign audit` prints in a file, and returns its path.
func save(name, program, command string) string {
	GinkgoHelper()
	output := must(run(program, "audit", command, "--kubeconfig", box.Kubeconfig))
	Expect(os.WriteFile(box.Path(name), []byte(output), 0o600)).To(Succeed())
	return box.Path(name)
}

func oldestSegment() int64 {
	GinkgoHelper()
	var stored v1alpha1.AuditSegmentList
	Expect(admin.List(ctx, &stored)).To(Succeed())
	return slices.MinFunc(stored.Items, func(a, b v1alpha1.AuditSegment) int { return cmp.Compare(a.Spec.Sequence, b.Spec.Sequence) }).Spec.Sequence
}

func beginExport() func() {
	before := newScene("export-before", 1)
	before.apply(v1alpha1.PatchSpec{})
	keys, byHand := save("keys.pem", released, "keys"), save("before.jsonl", released, "export")
	// A prune leaves a signed floor, and records that only the release's files hold.
	Expect(box.Restart(ctx, "--audit-retention=0")).To(Succeed())
	Eventually(oldestSegment).Should(BeNumerically(">", 1))
	Expect(box.Restart(ctx)).To(Succeed())

	return func() {
		after := newScene("export-after", 1)
		after.apply(v1alpha1.PatchSpec{})
		folder := filepath.Join(exports, sandbox.ClusterName)
		for _, s := range []scene{before, after} {
			Eventually(run).WithArguments(current, "audit", "export", "--format=csv", "--keys", keys, "--from", folder, "--proposal", s.key()).
				Should(ContainSubstring(",write,outcome,"), s.name)
		}
		// A scheduled export that comes between the two commands puts the files out of order.
		Eventually(func() (string, error) {
			return run(current, "audit", "verify", "--keys", keys, folder, save("after.jsonl", current, "export"))
		}).Should(And(MatchRegexp(`^\S+ verifies: \d+ records? of segments? 1\b`), ContainSubstring("after.jsonl verifies"), ContainSubstring("pruned up to segment")))
		Expect(run(current, "audit", "verify", "--keys", keys, byHand)).To(ContainSubstring("before.jsonl verifies"))
	}
}
