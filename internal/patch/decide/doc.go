// Package decide says what a patch does next: given facts and the time, it returns a plan, and it reads and writes nothing.
//
// Facts are gathered lazily. Where a rule needs one that is not known yet, the plan is to read it, and the caller
// asks again. So a patch costs only the requests that its situation calls for.
package decide
