// Package retention labels the patches that Proposals made, and deletes them some time after they have retired.
package retention
