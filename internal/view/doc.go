// Package view works out what people and agents are shown of a Proposal and its patches. Slack, GitHub, the pages, the
// CLI and MCP word and lay out a view, and read no status themselves.
//
// A view is plain data that survives JSON. It holds no signature and nothing of a proposer's credential, and it
// authorises nothing: the gate judges each decision by the stored objects. It shares memory with the objects that it
// was made from, so it is only to be read.
package view
