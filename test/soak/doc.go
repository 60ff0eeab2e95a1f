// Package soak tests the real server through faults: two replicas through kills, outages, races, a lost key, a restore and
// bad requests, and a fleet through the loss of its hub and of its lines.
package soak
