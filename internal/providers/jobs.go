package providers

import (
	"context"
	"fmt"

	"tarn/domain"
	"tarn/internal/jobs"
	"tarn/projections"
)

// HandleJobs makes a job runner do the jobs of provider integrations.
func (r *Resolver) HandleJobs(runner *jobs.Runner) {
	jobs.Confirm(runner, func(c domain.CreateProviderIntegration) domain.Event {
		return domain.ProviderIntegrationCreated{ID: c.ID, DisplayName: c.DisplayName, Cloud: c.Cloud}
	})
	jobs.Handle(runner, func(ctx context.Context, _ *jobs.Attempt, c domain.UpdateProviderIntegration) (domain.Event, error) {
		return domain.ProviderIntegrationUpdated{ID: c.ID}, r.vault.Erase(ctx, c.Replaces)
	})
	jobs.Handle(runner, r.delete)
}

func (r *Resolver) delete(ctx context.Context, attempt *jobs.Attempt, command domain.DeleteProviderIntegration) (domain.Event, error) {
	state, err := attempt.Recheck(ctx)
	if err != nil {
		return nil, err
	}
	if purge := openPurge(state, command.ID); purge != nil {
		return nil, fmt.Errorf("job %s still needs the integration to erase a table's files", purge.ID)
	}
	if found := domain.Get[domain.ProviderIntegration](state, command.Target()); found != nil && found.Config != nil {
		err = r.vault.Erase(ctx, found.Config.SecretRef)
	}
	return domain.ProviderIntegrationDeleted{ID: command.ID}, err
}

func openPurge(state *projections.State, provider string) *domain.Job {
	for job := range state.Jobs(state.Sequence()) {
		if deletion, open := job.Command.(domain.DeleteTable); open && deletion.Purge && deletion.Storage.ProviderIntegration == provider {
			return job
		}
	}
	return nil
}
