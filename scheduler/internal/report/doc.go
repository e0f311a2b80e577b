// Package report tells users what the scheduler decided, through events and the
// status of waiting pods. Both are limited in rate, and neither holds up a bind.
package report
