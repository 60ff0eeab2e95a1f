// Package trace follows a chart's templates as they run, and tells for each rendered line which keys were read for it and
// which line of which template spelled it out.
package trace
