// Package fleet is what a hub, its members and the commands agree on: the signed messages, the hub's keys, what an
// installation says of itself, and what a hub keeps of each member.
package fleet
