package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// The exit codes, which scripts rely on.
const (
	exitFailed      = 1 // the job or table failed
	exitInvalid     = 2 // the command line or its input is wrong
	exitBadKey      = 3
	exitForbidden   = 4
	exitNotFound    = 5
	exitConflict    = 6
	exitRateLimited = 7
	exitUnavailable = 8
	exitTimeout     = 9
)

type failure struct {
	code    int
	message string
}

func (f *failure) Error() string { return f.message }

func fail(code int, format string, args ...any) error {
	return &failure{code, fmt.Sprintf(format, args...)}
}

func isNotFound(err error) bool {
	known, ok := errors.AsType[*failure](err)
	return ok && known.code == exitNotFound
}

var exitOfStatus = map[int]int{
	http.StatusUnauthorized: exitBadKey, http.StatusForbidden: exitForbidden, http.StatusNotFound: exitNotFound,
	http.StatusConflict: exitConflict, http.StatusTooManyRequests: exitRateLimited,
}

// refusal reads the message out of whichever dialect's error shape this is.
func refusal(status int, body document) error {
	var issues []string
	for _, issue := range body.list("detail") {
		location := issue.list("loc")
		issues = append(issues, location[len(location)-1].text("")+": "+issue.text("msg"))
	}
	message := cmp.Or(strings.Join(issues, "; "), body.text("detail"), body.text("error.message"),
		body.text("errors.0.detail"), body.text("msg"), body.text("message"), http.StatusText(status))
	if status >= http.StatusInternalServerError {
		return &failure{exitUnavailable, message}
	}
	return &failure{cmp.Or(exitOfStatus[status], exitInvalid), message}
}
