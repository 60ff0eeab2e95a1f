// Package schedule puts cron expressions into words.
package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Words says when a five-field schedule fires, as "every Monday to Friday at 22:00". It quotes one that has no short wording.
func Words(cron string) string {
	quoted := fmt.Sprintf("on the cron schedule %q", cron)
	fields := strings.Fields(cron)
	if len(fields) != 5 || fields[3] != "*" {
		return quoted
	}
	at, on := clock(fields[0], fields[1]), days(fields[2], fields[4])
	if at == "" || on == "" {
		return quoted
	}
	return on + " " + at
}

func number(text string, lowest, highest int) (n int, ok bool) {
	n, err := strconv.Atoi(text)
	return n, err == nil && n >= lowest && n <= highest
}

func clock(minutes, hours string) string {
	minute, fixed := number(minutes, 0, 59)
	switch {
	case minutes == "*" && hours == "*":
		return "at every minute"
	case !fixed:
		return ""
	case hours == "*":
		return fmt.Sprintf("at minute %d of every hour", minute)
	}
	var times []string
	for part := range strings.SplitSeq(hours, ",") {
		hour, ok := number(part, 0, 23)
		if !ok {
			return ""
		}
		times = append(times, fmt.Sprintf("%02d:%02d", hour, minute))
	}
	return "at " + strings.Join(times, " and ")
}

func days(ofMonth, ofWeek string) string {
	day, fixed := number(ofMonth, 1, 31)
	switch {
	case ofWeek == "*" && ofMonth == "*":
		return "every day"
	case ofWeek == "*" && fixed:
		return fmt.Sprintf("on day %d of each month", day)
	case ofMonth != "*":
		return ""
	}
	var spans []string
	for span := range strings.SplitSeq(ofWeek, ",") {
		ends := strings.SplitN(span, "-", 2)
		for i := range ends {
			if ends[i] = weekday(ends[i]); ends[i] == "" {
				return ""
			}
		}
		spans = append(spans, strings.Join(ends, " to "))
	}
	return "every " + strings.Join(spans, " and ")
}

func weekday(text string) string {
	day, ok := number(text, 0, 6)
	if !ok {
		day = slices.Index([]string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, strings.ToLower(text))
	}
	if day < 0 {
		return ""
	}
	return time.Weekday(day).String()
}
