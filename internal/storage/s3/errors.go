package s3

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/aws/smithy-go"
	transport "github.com/aws/smithy-go/transport/http"

	"tarn/internal/storage"
)

// causes holds the codes of S3, and of STS for a role, that are no passing fault.
var causes = map[string]error{
	"NoSuchKey":          storage.ErrNotFound,
	"NoSuchBucket":       storage.ErrNoBucket,
	"PreconditionFailed": storage.ErrExists,

	"InvalidToken":              storage.ErrDenied,
	"ExpiredToken":              storage.ErrDenied,
	"KMS.AccessDeniedException": storage.ErrDenied,

	"PermanentRedirect":                  storage.ErrMisconfigured,
	"AuthorizationHeaderMalformed":       storage.ErrMisconfigured,
	"IllegalLocationConstraintException": storage.ErrMisconfigured,
	"InvalidBucketName":                  storage.ErrMisconfigured,
	"NotImplemented":                     storage.ErrMisconfigured,
	"ValidationError":                    storage.ErrMisconfigured,
	"KMS.DisabledException":              storage.ErrMisconfigured,
	"KMS.NotFoundException":              storage.ErrMisconfigured,
}

func classify(err error) error {
	cause := causes[errorCode(err)]
	if status, _ := answerTo(err); cause == nil && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
		cause = storage.ErrDenied
	}
	if cause == nil {
		return err
	}
	return fmt.Errorf("%w: %w", cause, err)
}

func errorCode(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// answerTo gives the status and headers of the answer that an error came from, if there was one.
func answerTo(err error) (status int, header http.Header) {
	if failed, ok := errors.AsType[*transport.ResponseError](err); ok && failed.Response != nil && failed.Response.Response != nil {
		return failed.Response.StatusCode, failed.Response.Header
	}
	return 0, nil
}

func isRefusal(err error) bool {
	status, _ := answerTo(err)
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError
}

var regionName = regexp.MustCompile(`^[a-z0-9-]+$`)

// regionNamedBy gives the bucket's region, if the error is S3's answer to a request sent to another.
func regionNamedBy(err error) string {
	status, header := answerTo(err)
	region := header.Get("X-Amz-Bucket-Region")
	if (status == http.StatusMovedPermanently || status == http.StatusBadRequest) && regionName.MatchString(region) {
		return region
	}
	return ""
}
