// Package fleet tests a hub and its members, each on a real API server.
package fleet
