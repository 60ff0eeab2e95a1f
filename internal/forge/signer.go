package forge

import "context"

// Signer is a host that signs the commits which it makes itself.
type Signer interface {
	// SignedCommit returns a commit with exactly this tree and parent. It moves no branch.
	SignedCommit(ctx context.Context, repository string, content Content) (string, error)
}

// Content is a proven commit, in the form in which a host's API takes it.
type Content struct {
	Parent, Message string
	// Files turn ParentTree into Tree.
	ParentTree, Tree string
	Files            []File
	// Pushed is the commit of an earlier try, or empty. It will do if it has this tree and parent.
	Pushed string
}

// File is one entry of a tree. An empty Mode deletes it.
type File struct {
	Path, Mode string
	Text       []byte
}
