package gotool

import "regexp"

var refusal = regexp.MustCompile(`reading \S+: 4(03|51) `)

// Advice says what to do about a failure to fetch or list a module.
func Advice(failure error) string {
	if refusal.MatchString(failure.Error()) {
		return "The module proxy refuses this request, so trying again will not help. " +
			"Ask whoever runs the proxy to allow it, or choose another version."
	}
	return "Check the network and GOPROXY, and that the version exists, and run this again."
}
