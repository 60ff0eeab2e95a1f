// Package proposer is the proposer's side of the API, shared by the CLI and the MCP server, with advice on the errors
// that they meet. It needs only the rights of the ClusterRole countersign-proposer. An approver's decision from
// the command line goes through it too, as that is an Inquiry.
package proposer
