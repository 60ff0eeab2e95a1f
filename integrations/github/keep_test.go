package github

import "testing"

func TestAReviewKeepsOnlyIfItPlainlySaysSo(t *testing.T) {
	for body, want := range map[string]string{
		"approve-and-keep":                        "keep",
		"`/countersign approve-and-keep`\r\nNow.": "keep",
		"LGTM, Approve and keep.":                 "keep",
		"":                                        "approve",
		"Keep an eye on it.":                      "approve",
		"> approve-and-keep\n\nJust approving.":   "approve",
		"No need for approve-and-keep":            "unclear",
		"I would not approve and keep this.":      "unclear",
	} {
		got := "approve"
		if keep, err := keepIn(body); err != nil {
			got = "unclear"
		} else if keep {
			got = "keep"
		}
		if got != want {
			t.Errorf("%q reads as %s, want %s", body, got, want)
		}
	}
}
