package web

// backlogNotice stands on every page of someone who is signed in, as people see the pages long before they run doctor.
func (s *Server) backlogNotice(v *visit) *notice {
	if s.Backlog == nil || v.who == nil {
		return nil
	}
	switch warning, refused := s.Backlog(); {
	case refused:
		return &notice{Tone: "bad", Text: "New Proposals are being refused. " + warning + "."}
	case warning != "":
		return &notice{Tone: "warn", Text: warning + "."}
	}
	return nil
}
