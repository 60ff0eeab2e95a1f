package github

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"
)

// The states of a pull request. A merged one is closed.
const (
	Open   = "open"
	Closed = "closed"
)

// The states of a review.
const (
	Approved         = "APPROVED"
	ChangesRequested = "CHANGES_REQUESTED"
	Commented        = "COMMENTED"
	Pending          = "PENDING"
	Dismissed        = "DISMISSED"
)

const maxBody = 65536

// Pull is a pull request.
type Pull struct {
	Repository string `json:"repository"`
	Number     int    `json:"number"`
	State      string `json:"state"`
	Title      string `json:"title"`
	Body       string `json:"body"`
	Head       string `json:"head"`
	Diff       string `json:"diff"`
	Base       string `json:"base"`
	URL        string `json:"url"`
	HeadSHA    string `json:"headSHA"`
	BaseSHA    string `json:"baseSHA"`
	MergeSHA   string `json:"mergeSHA,omitempty"`
	Merged     bool   `json:"merged"`

	Reviews  []Review  `json:"reviews,omitempty"`
	Comments []Comment `json:"comments,omitempty"`
	// Statuses are those of the head commit, oldest first.
	Statuses []Status `json:"statuses,omitempty"`

	diffOf   string // the commits that Diff compares
	mergedAt time.Time
}

// Review is a pull-request review, in the API's form.
type Review struct {
	ID          int64     `json:"id"`
	User        *User     `json:"user"`
	State       string    `json:"state"`
	Body        string    `json:"body"`
	CommitID    string    `json:"commit_id"`
	SubmittedAt time.Time `json:"submitted_at,omitzero"`
}

// Comment is a comment in a pull request's conversation, in the API's form.
type Comment struct {
	ID        int64     `json:"id"`
	NodeID    string    `json:"node_id"`
	User      *User     `json:"user"`
	Body      string    `json:"body"`
	IssueURL  string    `json:"issue_url"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`

	editedAt *time.Time // Only GraphQL tells.
}

// Status is a commit status, in the API's form.
type Status struct {
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url"`
}

// Pulls returns every pull request, by repository and number.
func (s *Server) Pulls() ([]Pull, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pulls := []Pull{}
	for _, name := range slices.Sorted(maps.Keys(s.repositories)) {
		for _, pull := range s.repositories[name].pulls {
			copied, err := s.snapshot(s.repositories[name], pull)
			if err != nil {
				return nil, err
			}
			pulls = append(pulls, copied)
		}
	}
	return pulls, nil
}

// Pull returns one pull request.
func (s *Server) Pull(name string, number int) (copied Pull, err error) {
	err = s.withPull(name, number, func(repo *repository, pull *Pull) error {
		copied, err = s.snapshot(repo, pull)
		return err
	})
	return copied, err
}

// Review submits a review of the head commit, and returns its id. The state is Approved, ChangesRequested, Commented or Pending.
func (s *Server) Review(name string, number int, login, state, body string) (id int64, err error) {
	err = s.withPull(name, number, func(_ *repository, pull *Pull) error {
		if !slices.Contains([]string{Approved, ChangesRequested, Commented, Pending}, state) {
			return invalid("PullRequestReview", "event", "invalid", "")
		}
		id = s.nextID()
		review := Review{ID: id, User: new(s.user(login)), State: state, Body: body, CommitID: pull.HeadSHA}
		if state != Pending {
			review.SubmittedAt = now()
			s.deliverReview("submitted", pull, review)
		}
		pull.Reviews = append(pull.Reviews, review)
		return nil
	})
	return id, err
}

// Dismiss dismisses a review.
func (s *Server) Dismiss(name string, number int, id int64) error {
	return s.AlterReview(name, number, id, func(review *Review) { review.State = Dismissed })
}

// AlterReview changes a review as GitHub itself can: a force-push may move its commit, and a deleted account leaves no user.
func (s *Server) AlterReview(name string, number int, id int64, alter func(*Review)) error {
	return s.withPull(name, number, func(_ *repository, pull *Pull) error {
		at := slices.IndexFunc(pull.Reviews, func(r Review) bool { return r.ID == id })
		if at < 0 {
			return errNotFound
		}
		alter(&pull.Reviews[at])
		action := "edited"
		if pull.Reviews[at].State == Dismissed {
			action = "dismissed"
		}
		s.deliverReview(action, pull, pull.Reviews[at])
		return nil
	})
}

// Comment adds a comment, and returns its id.
func (s *Server) Comment(name string, number int, login, body string) (id int64, err error) {
	err = s.withPull(name, number, func(_ *repository, pull *Pull) error {
		comment, err := s.comment(pull, login, body)
		id = comment.ID
		return err
	})
	return id, err
}

// LagComments gives each new comment an update time that is a second after its creation, as GitHub does now and then.
func (s *Server) LagComments() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commentLag = time.Second
}

// EditComment replaces a comment's text. As on GitHub, it keeps its author whoever edits it.
func (s *Server) EditComment(name string, number int, id int64, body string) error {
	return s.withPull(name, number, func(_ *repository, pull *Pull) error {
		at := slices.IndexFunc(pull.Comments, func(c Comment) bool { return c.ID == id })
		if at < 0 {
			return errNotFound
		}
		comment := &pull.Comments[at]
		comment.Body, comment.UpdatedAt = body, now().Add(time.Second) // No person edits within the second.
		comment.editedAt = new(comment.UpdatedAt)
		s.deliver("issue_comment", "edited", pull, object{"comment": *comment})
		return nil
	})
}

// EditPull replaces a pull request's description.
func (s *Server) EditPull(name string, number int, body string) error {
	return s.withPull(name, number, func(_ *repository, pull *Pull) error {
		pull.Body = body
		s.deliver("pull_request", "edited", pull, nil)
		return nil
	})
}

// ClosePull closes a pull request without merging it.
func (s *Server) ClosePull(name string, number int) error {
	return s.withPull(name, number, func(_ *repository, pull *Pull) error {
		s.setState(pull, Closed)
		return nil
	})
}

func (s *Server) withPull(name string, number int, use func(*repository, *Pull) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	repo, err := s.repository(name)
	if err != nil || number < 1 || number > len(repo.pulls) {
		return refuse(http.StatusNotFound, fmt.Sprintf("there is no pull request %s#%d", name, number))
	}
	return use(repo, repo.pulls[number-1])
}

func (s *Server) snapshot(repo *repository, pull *Pull) (Pull, error) {
	if commits := pull.BaseSHA + "..." + pull.HeadSHA; pull.diffOf != commits {
		diff, err := s.run(repo.dir, "", "diff", commits)
		if err != nil {
			return Pull{}, err
		}
		pull.Diff, pull.diffOf = diff, commits
	}
	copied := *pull
	copied.Reviews, copied.Comments, copied.Statuses = slices.Clone(pull.Reviews), slices.Clone(pull.Comments), slices.Clone(repo.statuses[pull.HeadSHA])
	return copied, nil
}

func (s *Server) setState(pull *Pull, state string) {
	if pull.State != state {
		pull.State = state
		s.deliver("pull_request", map[string]string{Open: "reopened", Closed: "closed"}[state], pull, nil)
	}
}

func (s *Server) comment(pull *Pull, login, body string) (Comment, error) {
	if body == "" {
		return Comment{}, invalid("IssueComment", "body", "missing_field", "")
	}
	if err := checkLength("IssueComment", "body", body, maxBody); err != nil {
		return Comment{}, err
	}
	at := now()
	comment := Comment{
		ID: s.nextID(), User: new(s.user(login)), Body: body, CreatedAt: at,
		IssueURL: fmt.Sprintf("%s/api/v3/repos/%s/issues/%d", s.URL, pull.Repository, pull.Number),
	}
	comment.NodeID, comment.UpdatedAt = fmt.Sprint("IC_", comment.ID), at.Add(s.commentLag)
	pull.Comments = append(pull.Comments, comment)
	s.deliver("issue_comment", "created", pull, object{"comment": comment})
	return comment, nil
}

func checkLength(resource, field, text string, limit int) error {
	if utf8.RuneCountInString(text) > limit {
		return invalid(resource, field, "custom", fmt.Sprintf("%s is too long (maximum is %d characters)", field, limit))
	}
	return nil
}
