package service

import (
	"context"
	"errors"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/api/native"
	"tarn/internal/jobs"
	"tarn/projections"
)

func init() { features = append(features, feature{serve: serveAccess, work: workOnAccess}) }

func serveAccess(_ context.Context, a *API) error {
	a.Dialects = append(a.Dialects,
		native.Dialect(native.JobRoutes(a.Clusters)...),
		native.Dialect(native.KeyRoutes(a.Clusters)...),
		native.Dialect((&native.Events{Log: a.Log, Projection: a.Projection, Latest: a.Latest, Clusters: a.Clusters}).Routes()...),
		native.Dialect(native.ClusterRoutes(a.Clusters)...))
	return nil
}

func workOnAccess(_ context.Context, w *Worker) error {
	jobs.Confirm(w.Jobs, func(c domain.CreateAPIKey) domain.Event { return domain.APIKeyCreated{APIKeySpec: c.APIKeySpec} })
	jobs.Confirm(w.Jobs, func(c domain.RevokeAPIKey) domain.Event { return domain.APIKeyRevoked{ID: c.ID} })
	if len(w.Flags.OtherSecretKeys) > 0 {
		w.Tasks = append(w.Tasks, w.reseal)
	}
	return nil
}

// reseal moves every secret to --secret-key, after which the other keys can be dropped.
func (w *Worker) reseal(ctx context.Context) error {
	resealed, unreadable, err := w.Vault.Reseal(ctx)
	if err != nil || unreadable > 0 {
		w.Logger.Warn("not every secret is under --secret-key; keep the other keys", "unreadable", unreadable, "error", err)
	} else {
		w.Logger.Info("every secret is under --secret-key", "resealed", resealed)
	}
	return nil
}

// ensureAdminKey waits for the log, and puts --admin-key into it so that every process knows the key.
func (a *API) ensureAdminKey(ctx context.Context) error {
	for {
		state, err := a.CatchUp(ctx)
		if err != nil || a.Settings.AdminKey == "" {
			return err
		}
		submission := projections.Submission{JobID: projections.NewID(), Actor: "tarn"}
		if _, _, err = a.Projection.Submit(ctx, state, submission, a.adminKeyCommand); !errors.Is(err, events.ErrUnavailable) {
			return err
		}
	}
}

func (a *API) adminKeyCommand(state *projections.State) (domain.Command, error) {
	id, secret, err := a.Settings.Admin()
	if err != nil {
		return nil, err
	}
	hash := domain.HashSecret(id, secret)
	if key := domain.Get[domain.APIKey](state, domain.APIKeyRef(id)); key != nil && key.SecretHash == hash {
		if key.Revoked {
			a.Logger.Warn("the key in --admin-key has been revoked; give it a new secret to use it again", "key", id)
		}
		return nil, nil
	}
	spec := domain.APIKeySpec{ID: id, Name: "from --admin-key", Access: domain.Access{Role: domain.Admin}}
	return domain.CreateAPIKey{APIKeySpec: spec, SecretHash: hash}, nil
}
