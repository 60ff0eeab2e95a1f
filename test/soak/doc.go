// Package soak tests two replicas of the real server through faults: kills, outages, races, a lost key, a restore and bad requests.
package soak
