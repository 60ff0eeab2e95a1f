// Package proposer is the proposer's side of the API, shared by the CLI and the MCP server, with advice on the errors
// that they meet. It needs only the rights of the ClusterRole countersign-proposer.
package proposer
