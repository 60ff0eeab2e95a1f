package audit

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/net/html"
	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/ui/cli"
)

// The commands that need a cluster run in test/e2e.
const (
	golden       = "../../../../test/golden/testdata/v1/"
	goldenKeys   = golden + "keys.pem"
	goldenExport = golden + "export.jsonl"
)

type result struct {
	Code           int
	Stdout, Stderr string
}

func run(t *testing.T, stdin string, args ...string) result {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	var stdout, stderr strings.Builder
	cmd := Command()
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	cmd.SetArgs(args)
	code := cli.Run(t.Context(), cmd)
	return result{code, stdout.String(), stderr.String()}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "saved.jsonl")
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

func TestVerifyReadsFilesAsPeopleSaveThem(t *testing.T) {
	g := NewWithT(t)
	want := run(t, read(t, goldenExport), "verify", "--keys", goldenKeys, "-")
	g.Expect(want).To(Equal(result{Stdout: "- verifies: 43 records of segments 1 to 39, exported at 2026-12-26T06:51:50Z; complete.\n"}))
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	powerShell := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(windows(text))
		return encoded
	}
	for _, saved := range []func(string) string{windows, powerShell} {
		g.Expect(run(t, saved(read(t, goldenExport)), "verify", "--keys", save(t, saved(read(t, goldenKeys))), "-")).To(Equal(want))
	}
	folder := filepath.Dir(save(t, read(t, goldenExport)))
	g.Expect(run(t, "", "verify", "--keys", goldenKeys, folder).Stdout).To(HavePrefix(filepath.Join(folder, "saved.jsonl") + " verifies"))
}

func TestVerifySaysThatAFilteredExportIsNotComplete(t *testing.T) {
	g, args := NewWithT(t), []string{"verify", "--keys", goldenKeys, golden + "filtered.jsonl"}
	g.Expect(run(t, "", args...).Stdout).To(HaveSuffix(`; not complete: filtered to the records with actor "outsider@example.com".` + "\n"))
	var exports []map[string]any
	g.Expect(json.Unmarshal([]byte(run(t, "", append(args, "-o", "json")...).Stdout), &exports)).To(Succeed())
	g.Expect(exports).To(ConsistOf(And(HaveKeyWithValue("complete", false), HaveKeyWithValue("records", 3.0))))
}

func TestAFolderIsReadInTheOrderOfItsFilesEnds(t *testing.T) {
	g, folder := NewWithT(t), t.TempDir()
	var want []string
	for _, name := range []string{"01-10-ffffffff.jsonl", "11-20-00000000.jsonl", "21-30-00000000.jsonl", "06-40-00000000.jsonl"} {
		want = append(want, filepath.Join(folder, name))
		g.Expect(os.WriteFile(filepath.Join(folder, name), nil, 0o600)).To(Succeed())
	}
	files, _, err := exportFiles(folder)
	g.Expect(files, err).To(Equal(want))
}

func TestFilesThatLackAnEndOfTheLogSaySo(t *testing.T) {
	file := func(first, last int64) (v verified) {
		v.First, v.Last, v.Head = first, last, 12000
		return v
	}
	g, all := NewWithT(t), []verified{file(1, 5000), file(5001, 10000), file(10001, 12000)}
	g.Expect(missingStart(all) + missingTail(all)).To(BeEmpty())
	g.Expect(missingTail(all[:2])).To(Equal("The log went on to segment 12000, and these files end at 10000."))
	g.Expect(missingStart(all[1:])).To(HavePrefix("These files begin at segment 5001"))
}

func TestRefusals(t *testing.T) {
	edited := save(t, strings.Replace(read(t, goldenExport), `"result":"Refused"`, `"result":"Approve"`, 1))
	const fault = `does not verify: line 14: record 7 (id "3fe0e709b168b1174e770e92228033ee", type "decision") of segment 6 was edited`
	for _, c := range []struct {
		code int
		says string
		args []string
	}{
		{cli.ExitUsage, "give --dir", []string{"export", "--all-clusters"}},
		{cli.ExitUsage, "--dir is for jsonl with --all-clusters", []string{"export", "--member=east", "--dir=out"}},
		{cli.ExitUsage, "is not empty", []string{"export", "--all-clusters", "--dir", filepath.Dir(edited)}},
		{cli.ExitUsage, "the keys that it joined with", []string{"export", "--member=east", "--format=csv", "--keys", goldenKeys}},
		{cli.ExitNo, fault, []string{"verify", "--keys", goldenKeys, edited}},
		{cli.ExitNo, fault, []string{"export", "--format=html", "--keys", goldenKeys, "--from", edited}},
		{cli.ExitNo, "only the jsonl format can be verified", []string{"verify", "--keys", goldenKeys, save(t, "time,cluster\n")}},
		{cli.ExitUsage, `"keys" not set`, []string{"verify", goldenExport}},
		{cli.ExitUsage, "holds no public key", []string{"verify", "--keys", goldenExport, goldenKeys}},
		{cli.ExitUsage, "is over 1 MiB", []string{"verify", "--keys", save(t, strings.Repeat("x", 2<<20)), goldenExport}},
		{cli.ExitUsage, "no such file", []string{"verify", "--keys", goldenKeys, "absent.jsonl"}},
		{cli.ExitUsage, "holds no .jsonl file", []string{"verify", "--keys", goldenKeys, t.TempDir()}},
		{cli.ExitUsage, "use one of jsonl, csv, html", []string{"export", "--format=pdf"}},
		{cli.ExitUsage, "use a date such as", []string{"export", "--since=yesterday"}},
		{cli.ExitUsage, "the time range is empty", []string{"export", "--since=1h", "--until=2h"}},
		{cli.ExitUsage, "KIND/NAME or KIND/NAMESPACE/NAME", []string{"export", "--target=web"}},
		{cli.ExitUsage, "NAME, NAMESPACE/NAME or a UID", []string{"export", "--proposal=agents/"}},
		{cli.ExitUsage, "--from needs --keys", []string{"export", "--format=csv", "--from", goldenExport}},
		{cli.ExitUsage, "need --format csv or html", []string{"export", "--keys", goldenKeys}},
		{cli.ExitUsage, `unknown command "exprt"`, []string{"exprt"}},
	} {
		NewWithT(t).Expect(run(t, "", c.args...)).To(And(HaveField("Code", c.code), HaveField("Stdout", ""), HaveField("Stderr", ContainSubstring(c.says))), "%v", c.args)
	}
}

func rows(t *testing.T, text string) (all []map[string]string) {
	cells, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, line := range cells[1:] {
		row := map[string]string{}
		for i, cell := range line {
			row[cells[0][i]] = cell
		}
		all = append(all, row)
	}
	return all
}

func TestCSVShowsEachSelectedEventOnce(t *testing.T) {
	g, args := NewWithT(t), []string{"export", "--format=csv", "--keys", goldenKeys, "--from", goldenExport, "--from", goldenExport}
	g.Expect(rows(t, run(t, "", args...).Stdout)).To(HaveLen(43))
	got := run(t, "", append(args, "--actor=outsider", "--since=2026-12-26T07:51:28.65+01:00", "--until=2026-12-27")...)
	g.Expect(got.Stderr).To(HavePrefix("1 record; not complete: "))
	g.Expect(rows(t, got.Stdout)).To(ConsistOf(And(
		HaveKeyWithValue("time", "2026-12-26T06:51:28.657481858Z"), HaveKeyWithValue("type", "decision"), HaveKeyWithValue("result", "Refused"),
		HaveKeyWithValue("email", "outsider@example.com"), HaveKeyWithValue("channel", "Slack"), HaveKeyWithValue("proposal", "scene-kmvsg/p-994rv"),
		HaveKeyWithValue("id", "3fe0e709b168b1174e770e92228033ee"), HaveKeyWithValue("filter", HavePrefix("not complete: ")),
	)))
	g.Expect(run(t, "", "export", "--format=csv", "--keys", goldenKeys, "--from", golden+"filtered.jsonl").Stderr).To(HavePrefix("3 records; only what the files hold."))
}

// everywhere returns a record with the text in each field that someone else chooses.
func everywhere(text string) audit.Record {
	return audit.Record{
		ID: text, Type: audit.TypeDecision, Result: text, Message: text, Digest: text, Links: []string{text},
		Actor:    &audit.Actor{Username: text, Subject: text, Issuer: text, Email: text, Groups: []string{text}},
		Proposal: &v1alpha1.ProposalRef{Namespace: text, Name: text}, Target: &v1alpha1.ObjectRef{Kind: text, Name: text}, Patch: &v1alpha1.PatchRef{Kind: text},
		Fields: []v1alpha1.FieldChange{{Path: text, Before: text, After: text}}, Policies: []audit.Policy{{Name: text}},
	}
}

func TestNoCSVCellIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1", "＝1": "'＝1", "\t=1": `\t=1`, "\r=1": `\r=1`,
		"a;=1": "a;'=1", `a;"=1`: `a;'"=1`, "a\r\n=1": "a\n'=1", "\u200b=1": `\u200b=1`, "a\x1b[2J": `a\x1b[2J`, `größer, "a" = 1-2`: `größer, "a" = 1-2`,
	} {
		var out strings.Builder
		g, table := NewWithT(t), newTable(&out, audit.Selection{})
		g.Expect(table.add(everywhere(text))).To(Succeed())
		g.Expect(table.finish(nil)).To(Succeed())
		g.Expect(rows(t, out.String())[0]).To(And(HaveKeyWithValue("message", want), HaveEach(Not(MatchRegexp(`^\s*[=+@-]`)))))
	}
}

// elements returns the elements with a tag, or all of them.
func elements(root *html.Node, tag string) []*html.Node {
	return slices.DeleteFunc(slices.Collect(root.Descendants()), func(n *html.Node) bool { return n.Type != html.ElementNode || tag != "" && n.Data != tag })
}

func TestHTMLHasOneTimelineForEachProposalAndKeepsTextAsText(t *testing.T) {
	const unruly = "javascript:\"><script>alert(1)</script><img src=x>\u202e"
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var out strings.Builder
	g := NewWithT(t)
	report, err := newPage(&out)
	g.Expect(err).NotTo(HaveOccurred())
	first, again := &v1alpha1.ProposalRef{Namespace: "agents", Name: "a", UID: "1"}, &v1alpha1.ProposalRef{Namespace: "agents", Name: "a", UID: "2"}
	patch := &v1alpha1.PatchRef{Kind: "ClusterObjectPatch", Name: "trusted"}
	for _, record := range []audit.Record{
		{Proposal: first, Message: "1"}, {Message: "2"}, {Proposal: again, Message: "3"}, {Proposal: first, Patch: patch, Message: "4"},
		{Patch: patch, Message: "5"}, {Proposal: first, Message: "6"}, {Message: "7"}, everywhere(unruly),
	} {
		g.Expect(report.add(record)).To(Succeed())
	}
	g.Expect(report.finish([]string{unruly})).To(Succeed())
	report.close()
	g.Expect(os.ReadDir(scratch)).To(BeEmpty())

	root, err := html.Parse(strings.NewReader(out.String()))
	g.Expect(err).NotTo(HaveOccurred())
	var timelines []string
	for _, section := range elements(root, "section") {
		timeline := elements(section, "h2")[0].FirstChild.Data + ":"
		for _, message := range elements(section, "blockquote") {
			timeline += " " + message.FirstChild.Data
		}
		timelines = append(timelines, timeline)
	}
	shown := strings.Replace(unruly, "\u202e", `\u202e`, 1)
	g.Expect(timelines).To(Equal([]string{
		"Proposal agents/a: 1 4 6", "Policies, account links, keys, the fleet and pruning: 2 7", "Proposal agents/a: 3", "ClusterObjectPatch trusted: 5",
		"Proposal " + shown + "/" + shown + ": " + shown,
	}))
	for _, element := range elements(root, "") {
		g.Expect(element.Data).NotTo(BeElementOf("script", "img", "link", "iframe"))
		g.Expect(element.Attr).NotTo(ContainElement(HaveField("Val", HavePrefix("javascript"))))
	}
	g.Expect(out.String()).NotTo(ContainSubstring("\u202e"))
}
