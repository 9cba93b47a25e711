package service

import (
	"context"

	"tarn/internal/api"
	"tarn/internal/config"
	"tarn/internal/jobs"
)

// feature is one area of the product. Either part may be nil.
type feature struct {
	// serve adds its routes to an API.
	serve func(context.Context, *API) error
	// work adds its job handlers and background tasks to a worker.
	work func(context.Context, *Worker) error
}

// features is filled by each feature's own file.
var features []feature

// API is the REST service as it is being put together.
type API struct {
	*Core
	Settings config.API
	Dialects []api.Dialect
}

// Worker is the worker service as it is being put together.
type Worker struct {
	*Core
	Settings config.Worker
	Jobs     *jobs.Runner
	// Tasks start once the projection has caught up.
	Tasks []Task
}
