package integrations_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	accessKey = "AKIAFIRST"
	secretKey = "the-first-secret-access-key"
	role      = "arn:aws:iam::123456789012:role/tarn"
)

// bucket is as much of S3 and STS as a small table needs. It checks who signs, which the real servers on loopback do not.
type bucket struct {
	url string

	mu         sync.Mutex
	name       string
	key        string
	externalID string
	down       bool
	objects    map[string][]byte
}

func newBucket(t *testing.T) *bucket {
	b := &bucket{name: "lake", key: accessKey, objects: map[string][]byte{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *bucket) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
	name, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	data, exists := b.objects[key]
	switch {
	case b.down:
		refuse(http.StatusServiceUnavailable, "ServiceUnavailable")
	case name == "" && r.Method == http.MethodPost && r.FormValue("RoleArn") == role && r.FormValue("ExternalId") == b.externalID:
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`, b.key)
	case !strings.Contains(r.Header.Get("Authorization"), "Credential="+b.key+"/"):
		refuse(http.StatusForbidden, "InvalidAccessKeyId")
	case name == "":
		refuse(http.StatusForbidden, "AccessDenied")
	case name != b.name:
		refuse(http.StatusNotFound, "NoSuchBucket")
	case key == "":
		b.list(w, r.FormValue("prefix"))
	case r.Method == http.MethodPut && exists && r.Header.Get("If-None-Match") == "*":
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		if sent, err := io.ReadAll(r.Body); err == nil {
			b.objects[key] = sent
		}
	case r.Method == http.MethodDelete:
		delete(b.objects, key)
	case !exists:
		refuse(http.StatusNotFound, "NoSuchKey")
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func (b *bucket) list(w http.ResponseWriter, prefix string) {
	w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
	fmt.Fprint(w, "<ListBucketResult>")
	for key, data := range b.objects {
		if strings.HasPrefix(key, prefix) {
			fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>", key, len(data))
		}
	}
	fmt.Fprint(w, "</ListBucketResult>")
}
