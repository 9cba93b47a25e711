package openmetadata

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/secrets"
)

// SampleData is some of a topic's messages. They are sealed in the vault, and belong to no version.
type SampleData struct {
	Messages []string `json:"messages"`
}

func (h handler) getSamples(r *api.Request) error {
	return h.replyWithSamples(r, domain.IncludeLive, everything)
}

func (h handler) putSamples(r *api.Request) error {
	var samples SampleData
	if err := r.DecodeStrict(&samples); err != nil {
		return err
	}
	_, err := h.submitOnly(r, revise(h.inPath(r, domain.IncludeLive), func(w *write, _ domain.State, _ *domain.Entity, next *domain.Revision) (err error) {
		if len(samples.Messages) == 0 {
			next.SampleData = ""
			return nil
		}
		if stored, err := h.Vault.Open(w.ctx, next.SampleData); err == nil && bytes.Equal(stored, encode(samples)) {
			return nil
		}
		next.SampleData, err = w.seal(encode(samples))
		return err
	}))
	if err != nil {
		return err
	}
	return h.getSamples(r)
}

func (h handler) replyWithSamples(r *api.Request, include domain.Include, chosen selection) error {
	var erased string
	for {
		entity, err := h.locate(r, r.State, include)
		if err != nil {
			return err
		}
		reply := h.render(r, r.State, entity, chosen)
		if reply.SampleData = (&SampleData{Messages: []string{}}); entity.SampleData == erased || entity.SampleData == "" {
			return r.JSON(http.StatusOK, reply)
		}
		switch stored, err := h.Vault.Open(r.Context(), entity.SampleData); {
		case errors.Is(err, secrets.ErrUnreadable):
			return api.Errorf(http.StatusConflict, "the sample data must be sent again: %v", err)
		case errors.Is(err, secrets.ErrErased):
			// Newer ones have replaced them since the state was read.
			if erased, err = entity.SampleData, r.Sync(); err != nil {
				return err
			}
		case err != nil:
			return err
		default:
			if err := json.Unmarshal(stored, reply.SampleData); err != nil {
				return err
			}
			return r.JSON(http.StatusOK, reply)
		}
	}
}
