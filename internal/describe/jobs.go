package describe

import (
	"context"

	"tarn/domain"
	"tarn/internal/jobs"
	"tarn/internal/secrets"
)

// Register adds the handlers of the catalog's commands. Their only work is to erase what the vault need no longer hold.
func Register(runner *jobs.Runner, vault *secrets.Vault) {
	erase := func(ctx context.Context, references []string) error {
		for _, reference := range references {
			if err := vault.Erase(ctx, reference); err != nil {
				return err
			}
		}
		return nil
	}
	jobs.Confirm(runner, domain.WriteEntity.Outcome)
	jobs.Handle(runner, func(ctx context.Context, _ *jobs.Attempt, command domain.WriteAndErase) (domain.Event, error) {
		return command.Outcome(), erase(ctx, command.Erase)
	})
	jobs.Handle(runner, func(ctx context.Context, _ *jobs.Attempt, command domain.PurgeEntity) (domain.Event, error) {
		return domain.EntityPurged{EntityName: command.EntityName, ID: command.ID}, erase(ctx, command.Erase)
	})
}
