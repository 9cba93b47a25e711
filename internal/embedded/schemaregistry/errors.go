package schemaregistry

import "fmt"

// Confluent's error codes. The first three digits are the HTTP status.
const (
	codeBadRequest            = 400
	codeNoRoute               = 404
	codeTooLarge              = 413
	codeNotImplemented        = 501
	codeSubjectNotFound       = 40401
	codeVersionNotFound       = 40402
	codeSchemaNotFound        = 40403
	codeSubjectSoftDeleted    = 40404
	codeSubjectNotSoftDeleted = 40405
	codeVersionSoftDeleted    = 40406
	codeVersionNotSoftDeleted = 40407
	codeSubjectHasNoConfig    = 40408
	codeInvalidSchema         = 42201
	codeInvalidVersion        = 42202
	codeInvalidCompatibility  = 42203
	codeNotPermitted          = 42205
	codeReferenced            = 42206
	codeInvalidSubject        = 42208
	codeStoreFailed           = 50001
)

type apiError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func fail(code int, format string, args ...any) *apiError {
	return &apiError{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *apiError) Error() string { return e.Message }

func (e *apiError) status() int {
	if e.Code > 999 {
		return e.Code / 100
	}
	return e.Code
}
