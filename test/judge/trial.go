package judge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// Verdict is what came of a change.
type Verdict string

// An edit is Unverified if nothing is seen to be wrong with it, but a user of an edited file cannot be rendered.
const (
	Exact            Verdict = "exact"
	WithConsequences Verdict = "with consequences"
	Refused          Verdict = "refused"
	Failed           Verdict = "failed"
	Wrong            Verdict = "wrong"
	Unverified       Verdict = "unverified"
)

// Outcome is the record of one change.
type Outcome struct {
	Verdict             Verdict
	Owner, Target, What string
	Folder              string
	// Said is the reason for a refusal, or the error.
	Said                  string        `json:",omitempty"`
	Files, Faults, Doubts []string      `json:",omitempty"`
	Consequences          []consequence `json:",omitempty"`
	// The cost is that of the dearer run, where there are two.
	cost
}

// trial tries changes on one repository. It has three copies: one for plan to edit, and one each to render before and after.
type trial struct {
	clone, planned, judged string
	before                 *snapshot
	environments           []*environment
}

func newTrial(p *programs, clone, work string) (*trial, error) {
	t := &trial{clone: clone, planned: filepath.Join(work, "planned"), judged: filepath.Join(work, "after")}
	before := filepath.Join(work, "before")
	if err := errors.Join(copyClone(clone, t.planned), copyClone(clone, t.judged), copyClone(clone, before)); err != nil {
		return nil, err
	}
	t.before = newSnapshot(p, filepath.Base(clone), before)
	t.environments = t.before.environments()
	return t, nil
}

// answer is what one run of plan gave.
type answer struct {
	Diff         string
	Consequences []consequence
	Refusal      struct {
		Reason       string
		Consequences []consequence
	}
	code    int
	stderr  string
	changed []string
	cost    cost
}

// try keeps the case's files in dir.
func (t *trial) try(c change, dir string) (Outcome, error) {
	var owners []byte
	for _, o := range t.before.exported(c.owner) {
		document, _ := yaml.Marshal(o)
		owners = append(append(owners, "---\n"...), document...)
	}
	patch, _ := yaml.Marshal(c.patch())
	if err := errors.Join(os.MkdirAll(dir, 0o755), keep(dir, "owner.yaml", owners), keep(dir, "patch.yaml", patch)); err != nil {
		return Outcome{}, err
	}
	a, err := t.plan(dir)
	accepted := err == nil && a.code == 3 && len(a.Refusal.Consequences) > 0 && a.changed == nil
	if first := a.cost; accepted {
		a, err = t.plan(dir, "--accept-consequences")
		a.cost = cost{max(first.CPUSeconds, a.cost.CPUSeconds), max(first.PeakMiB, a.cost.PeakMiB)}
	}
	if err != nil {
		return Outcome{}, err
	}
	result := Outcome{Verdict: Failed, Owner: c.owner.id, Target: nameOf(c.target), What: c.what, Folder: dir, Files: a.changed, cost: a.cost}
	switch {
	case a.code == 0:
		j := judgement{change: c, before: t.before, changed: a.changed}
		if accepted {
			j.consequences = a.Consequences
		}
		if err := copyFiles(t.planned, t.judged, a.changed); err != nil {
			return Outcome{}, err
		}
		j.after = t.before.edited(t.judged, a.changed)
		j.judge(t.environments)
		result.Verdict, result.Faults, result.Doubts, result.Consequences = j.verdict(), j.faults, j.doubts, j.consequences
	case a.changed != nil:
		result.Verdict, result.Faults = Wrong, []string{"files were written without a proof"}
	case a.code == 3:
		result.Verdict, result.Said = Refused, a.Refusal.Reason
	default:
		result.Said = cmp.Or(strings.TrimSpace(a.stderr), fmt.Sprint("exit status ", a.code))
	}
	return result, errors.Join(keepJSON(dir, "outcome.json", result), copyFiles(t.clone, t.planned, a.changed), copyFiles(t.clone, t.judged, a.changed))
}

func (j *judgement) verdict() Verdict {
	switch {
	case j.faults != nil:
		return Wrong
	case j.doubts != nil:
		return Unverified
	case len(j.consequences) > 0:
		return WithConsequences
	}
	return Exact
}

func (t *trial) plan(dir string, more ...string) (a answer, err error) {
	p := t.before.programs
	args := []string{"--owner", filepath.Join(dir, "owner.yaml"), "-f", filepath.Join(dir, "patch.yaml"), "--kube-version", kubeVersion, "--api-versions", apiVersions}
	if p.Hosts != nil {
		args = append(args, "--chart-host", strings.Join(p.Hosts, ","))
	}
	for _, entry := range p.ChartRepos {
		args = append(args, "--chart-repo", entry)
	}
	args = slices.Concat(args, p.PlanFlags, more)
	self, err := os.Executable()
	if err != nil {
		return a, err
	}
	before, err := stamps(t.planned)
	if err != nil {
		return a, err
	}
	var stdout, stderr bytes.Buffer
	meter := filepath.Join(p.scratch, "cost.json")
	cmd := exec.Command(self, append([]string{p.Program, "plan", "--repo", t.planned, "--write", "-o", "json"}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(p.environment(), meterVariable+"="+meter)
	if err := cmd.Run(); cmd.ProcessState == nil {
		return a, err
	}
	a.code, a.stderr = cmd.ProcessState.ExitCode(), stderr.String()
	if err := json.Unmarshal(stdout.Bytes(), &a); err != nil && (a.code == 0 || a.code == 3) {
		a.code, a.stderr = 1, fmt.Sprint("plan's output is no report: ", err)
	}
	after, err := stamps(t.planned)
	a.changed = changedFiles(before, after)
	noted, unread := os.ReadFile(meter)
	repeat := "#!/bin/sh\nexec " + shellLine(append([]string{p.Program, "plan", "--repo", t.clone}, args...)) + " \"$@\"\n"
	err = errors.Join(err, unread, json.Unmarshal(noted, &a.cost), keep(dir, "report.json", stdout.Bytes()), keep(dir, "stderr", stderr.Bytes()),
		keep(dir, "edit.diff", []byte(a.Diff)), keep(dir, "repeat.sh", []byte(repeat)))
	return a, err
}

func keep(dir, name string, content []byte) error {
	return os.WriteFile(filepath.Join(dir, name), content, 0o644)
}

func keepJSON(dir, name string, value any) error {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return keep(dir, name, content.Bytes())
}
