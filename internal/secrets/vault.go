package secrets

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/events"
)

// StreamName is the stream that holds sealed values.
const StreamName = "TARN_SECRETS"

const (
	subjectPrefix = "tarn.secret."
	keyHeader     = "Tarn-Key"
	versionHeader = "Tarn-Format-Version"
	formatVersion = "1"
)

// Errors of Open that trying again will not mend.
var (
	ErrErased     = errors.New("the secret has been erased")
	ErrUnreadable = errors.New("the secret cannot be opened")
)

var plainReference = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Vault stores values sealed with AES-256-GCM. The log holds only their references.
type Vault struct {
	js      jetstream.JetStream
	key     Key
	sealers map[string]cipher.AEAD // by the key's name
}

// OpenVault makes the stream if it is missing.
func OpenVault(ctx context.Context, js jetstream.JetStream, key Key, replicas int) (*Vault, error) {
	sealers := map[string]cipher.AEAD{}
	for _, accepted := range key.Accepted() {
		block, err := aes.NewCipher(accepted.Derive("seal"))
		if err == nil {
			sealers[accepted.Name()], err = cipher.NewGCMWithRandomNonce(block)
		}
		if err != nil {
			return nil, err
		}
	}
	err := events.EnsureStream(ctx, js, jetstream.StreamConfig{
		Name: StreamName, Description: "Tarn's sealed secrets.", Subjects: []string{subjectPrefix + "*"},
		Replicas: replicas, MaxMsgsPerSubject: 1,
	})
	return &Vault{js: js, key: key, sealers: sealers}, err
}

// Seal stores a value under a reference that the caller has minted, replacing any earlier one.
func (v *Vault) Seal(ctx context.Context, reference string, value []byte) error {
	return v.seal(ctx, reference, value)
}

func (v *Vault) seal(ctx context.Context, reference string, value []byte, options ...jetstream.PublishOpt) error {
	if !plainReference.MatchString(reference) {
		return fmt.Errorf("seal: %q is not a minted reference", reference)
	}
	_, err := v.js.PublishMsg(ctx, &nats.Msg{
		Subject: subjectPrefix + reference,
		Header:  nats.Header{keyHeader: {v.key.Name()}, versionHeader: {formatVersion}},
		Data:    v.sealers[v.key.Name()].Seal(nil, nil, value, []byte(reference)),
	}, options...)
	if errors.Is(err, nats.ErrMaxPayload) {
		return events.ErrTooLarge
	}
	return unavailable("seal", err)
}

// Open returns the value under a reference, as the stream's leader has it.
func (v *Vault) Open(ctx context.Context, reference string) ([]byte, error) {
	msg, _, err := v.find(ctx, reference)
	if err != nil {
		return nil, err
	}
	return v.unseal(reference, msg)
}

func (v *Vault) unseal(reference string, msg *jetstream.RawStreamMsg) ([]byte, error) {
	if version := msg.Header.Get(versionHeader); version != formatVersion {
		return nil, fmt.Errorf("%w: it has format version %s; upgrade Tarn", ErrUnreadable, version)
	}
	name := msg.Header.Get(keyHeader)
	if v.sealers[name] == nil {
		return nil, fmt.Errorf("%w: it was sealed under key %s, and --secret-key is %s", ErrUnreadable, name, v.key.Name())
	}
	value, err := v.sealers[name].Open(nil, nil, msg.Data, []byte(reference))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return value, nil
}

// Reseal seals under the current key every value that is under another. It counts those, and those that no key here opens.
func (v *Vault) Reseal(ctx context.Context) (resealed, unreadable int, err error) {
	stream, err := v.js.Stream(ctx, StreamName)
	for next := uint64(1); err == nil; {
		var msg *jetstream.RawStreamMsg
		if msg, err = stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subjectPrefix+"*")); err != nil {
			break
		}
		if next = msg.Sequence + 1; msg.Header.Get(keyHeader) == v.key.Name() {
			continue
		}
		reference := strings.TrimPrefix(msg.Subject, subjectPrefix)
		value, unsealErr := v.unseal(reference, msg)
		if unsealErr != nil {
			unreadable++
			continue
		}
		// The expectation keeps a value that was erased or replaced meanwhile from coming back.
		if err = v.seal(ctx, reference, value, jetstream.WithExpectLastSequencePerSubject(msg.Sequence)); err == nil {
			resealed++
		} else if events.IsWrongSequence(err) {
			err = nil
		}
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		err = nil
	}
	return resealed, unreadable, err
}

// Erase overwrites and removes the value under a reference, if there is one.
func (v *Vault) Erase(ctx context.Context, reference string) error {
	msg, stream, err := v.find(ctx, reference)
	if errors.Is(err, ErrErased) {
		return nil
	}
	if err != nil {
		return err
	}
	return unavailable("erase", stream.SecureDeleteMsg(ctx, msg.Sequence))
}

func (v *Vault) find(ctx context.Context, reference string) (*jetstream.RawStreamMsg, jetstream.Stream, error) {
	if !plainReference.MatchString(reference) {
		return nil, nil, ErrErased
	}
	stream, err := v.js.Stream(ctx, StreamName)
	if err != nil {
		return nil, nil, unavailable("find", err)
	}
	msg, err := stream.GetLastMsgForSubject(ctx, subjectPrefix+reference)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil, ErrErased
	}
	return msg, stream, unavailable("find", err)
}

func unavailable(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %s secret: %w", events.ErrUnavailable, step, err)
}
