package schedule_test

import (
	"testing"

	"github.com/countersign/countersign/internal/text/schedule"
)

func TestWords(t *testing.T) {
	for cron, want := range map[string]string{
		"0 22 * * *":        "every day at 22:00",
		"30 9,14 * * 1-5":   "every Monday to Friday at 09:30 and 14:30",
		"0 0 * * SAT,sun":   "every Saturday and Sunday at 00:00",
		"5 * 1 * *":         "on day 1 of each month at minute 5 of every hour",
		"* * * * *":         "every day at every minute",
		"0 0 1 * 1":         `on the cron schedule "0 0 1 * 1"`,
		"0 0 24 12 *":       `on the cron schedule "0 0 24 12 *"`,
		"*/5 9 * * *":       `on the cron schedule "*/5 9 * * *"`,
		"0 9 * * mon-fri/2": `on the cron schedule "0 9 * * mon-fri/2"`,
		"@daily":            `on the cron schedule "@daily"`,
	} {
		if got := schedule.Words(cron); got != want {
			t.Errorf("%s: got %s, want %s", cron, got, want)
		}
	}
}
