// Package hold says what a hold is: where one can work, while it is in force, and what it makes of an update.
package hold
