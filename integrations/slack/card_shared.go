package slack

import (
	"fmt"
	"slices"
	"strings"
)

// remark is a line about a change or a patch, which others may have too.
type remark []span

func (r remark) key() string {
	var key strings.Builder
	for _, part := range r {
		fmt.Fprintf(&key, "%q%q", part.text, part.url)
	}
	return key.String()
}

// remarks lets a card say once what several changes share.
type remarks struct {
	order []remark
	// about has the numbers of the changes that each remark is about.
	about map[string][]int
}

func (r *remarks) add(number int, list []remark) {
	if r.about == nil {
		r.about = map[string][]int{}
	}
	for _, line := range list {
		if key := line.key(); key != "" && !slices.Contains(r.about[key], number) {
			if r.about[key] = append(r.about[key], number); len(r.about[key]) == 1 {
				r.order = append(r.order, line)
			}
		}
	}
}

// drawOwn draws those of a change's remarks that no other has.
func (r *remarks) drawOwn(s *sheet, list []remark) {
	for _, line := range list {
		if len(r.about[line.key()]) < 2 {
			s.line(line...)
		}
	}
}

// drawShared draws the rest, under the numbers of their changes.
func (r *remarks) drawShared(s *sheet, all int) {
	var heading string
	for _, line := range r.order {
		numbers := r.about[line.key()]
		if len(numbers) < 2 {
			continue
		}
		next := "For changes " + ranges(numbers) + ":"
		if len(numbers) == all {
			next = fmt.Sprintf("For all %d changes:", all)
		}
		if next != heading {
			heading = next
			s.line(bold(heading))
		}
		s.line(line...)
	}
}

// ranges writes numbers as "1, 3–6".
func ranges(numbers []int) string {
	numbers = slices.Sorted(slices.Values(numbers))
	var parts []string
	for i := 0; i < len(numbers); i++ {
		first := i
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		if parts = append(parts, fmt.Sprint(numbers[first])); i > first {
			parts[len(parts)-1] += fmt.Sprint("–", numbers[i])
		}
	}
	return strings.Join(parts, ", ")
}
