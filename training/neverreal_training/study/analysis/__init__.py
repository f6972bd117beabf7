"""From predictions and pixels to results. The calls that a study makes, in order:

Once per study
    features.describe_photographs(dataset, split, device, used=None, quick=False) -> Features | None
        None when the pretrained network cannot be had; Features.save(path), Features.load(path)
    data_checks.check_data(dataset, split, device) -> DataChecks

Per size and seed (`chosen` and `seen` are indices into `dataset.train`)
    runs.record_run(classifier.probabilities, scored, size=, arm=, seed=, photographs=, fakes=,
                    judge=None) -> Run
        `scored` is `runs.scored_images(dataset, split)`. Give the real arm `judge=` the fakes.
    probe.run_probe(dataset, split, chosen, features, size=, seed=) -> Run

Per generator
    generators.score_generator(dataset, split, seen, fakes, features, device, size=, seed=,
                               walk=None, log=(), warnings=(), quick=False) -> GeneratorRecord
        `seen` is None in an audit; `walk` is a generator's `walk` method.

At the end
    assemble.assemble(setup, dataset, runs, generators, checks) -> Results
    study.report.write.write_outputs(out, results, generators)
    study.report.terminal.print_results(results, console)

`intervals.accuracy_interval(correct, labels, groups)` serves a single classifier too.
"""
