BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'format_1');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MAXIMIZE',1,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_system_attributes" VALUES(1,1,'dropscout:study','{"format": 1, "identity": {"model.name": "bilstm", "data.train": "e1b6abeafdaa714e3f14a25701333e0a9d2b03190a78891366f85905d46fd9cd", "data.validation": "acf4ea609a55b2a76b5bf15eb6c25fd9f15145fd2efd97ed50275ce92de46645", "data.test": "6af53c8f81cbee1ce7d414d81ecd84ebc8de74943ff8debc99097b73e11e0f66", "search.confirm_seeds > 0": true, "training.epochs": 3, "training.patience": 0, "search.direction": "maximize", "search.seed": 0, "the keys of [space]": []}, "study": {"model": {"name": "bilstm"}, "data": {"synthetic": 600}, "training": {"epochs": 3}, "space": {"hidden_size": 16, "embedding_size": 16, "batch_size": 16, "learning_rate": 0.02}, "dropout": {"placements": [["embedding"]], "rates": [0.2, 0.4]}, "search": {"sampler": "grid", "confirm_seeds": 2}}, "effective": {"model": {"name": "bilstm"}, "data": {"splits": {}, "synthetic": 600, "columns": {}, "labels": []}, "training": {"epochs": 3, "patience": 0}, "space": {"hidden_size": 16, "embedding_size": 16, "batch_size": 16, "learning_rate": 0.02}, "dropout": {"placements": [["embedding"]], "design": [], "rates": [0.2, 0.4], "per_site": false}, "search": {"sampler": "grid", "seeds": 1, "confirm_seeds": 2, "seed": 0, "baseline": true, "baseline_first": false, "pruner": "safe"}, "resources": {"checkpoint_seconds": 30.0}}, "command": null, "metric": {"name": "accuracy", "maximize": true}, "sites": ["embedding"], "keys": ["hidden_size", "embedding_size", "batch_size", "learning_rate"], "varied": [], "defaults": {"l2": 0.0, "batch_size": 64, "learning_rate": 0.0, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 100, "tune_embeddings": false, "embedding_size": 100}, "original": null, "adaptive": false, "data": {"splits": {"train": {"examples": 600, "dropped": 0}, "validation": {"examples": 2000, "dropped": 0}, "test": {"examples": 1000, "dropped": 0}}, "hashes": {"train": "e1b6abeafdaa714e3f14a25701333e0a9d2b03190a78891366f85905d46fd9cd", "validation": "acf4ea609a55b2a76b5bf15eb6c25fd9f15145fd2efd97ed50275ce92de46645", "test": "6af53c8f81cbee1ce7d414d81ecd84ebc8de74943ff8debc99097b73e11e0f66"}, "labels": ["entailment", "neutral", "contradiction"], "majority": 0.337, "notices": ["The data is synthetic: a generator wrote it, so these results say nothing about real text."]}, "model": {"parameters": {"word_embedding": 4160, "encoder": 4352, "intra_attention": 2080, "mlp": 2064, "output": 51}, "frozen": [], "initializers": {"word_embedding": "learned, from normal(0, 0.4)", "encoder": "uniform within 1 / sqrt(hidden_size)", "intra_attention, mlp, output": "uniform within 1 / sqrt(inputs)"}, "notices": [], "selection": "the first checkpoint with the highest accuracy on 1,000 validation examples", "evaluation": "after each epoch of 38 steps, and after the last step", "steps": 114}, "git_commit": null, "look": 1, "finished": true, "scales": {"dropout.embedding": [{"type": "FloatDistribution", "log": false, "choices": []}], "hidden_size": [{"type": "IntDistribution", "log": false, "choices": []}], "embedding_size": [{"type": "IntDistribution", "log": false, "choices": []}], "batch_size": [{"type": "IntDistribution", "log": false, "choices": []}], "learning_rate": [{"type": "FloatDistribution", "log": false, "choices": []}]}, "finalists": [{"dropout": {}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, {"dropout": {"embedding": 0.2}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, {"dropout": {"embedding": 0.4}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}], "ending": "The space is exhausted: 3 configurations explored."}');
INSERT INTO "study_system_attributes" VALUES(2,1,'dropscout:heartbeat','{"seconds": 3.907166780999887, "total": 9}');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_intermediate_values" VALUES(1,3,38,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,1,38,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,2,38,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,3,76,0.331,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(5,3,114,0.33,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(6,1,76,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(7,2,76,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(8,1,114,0.358,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(9,2,114,0.336,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(10,4,38,0.338,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(11,5,38,0.339,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(12,6,38,0.346,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(13,7,38,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(14,8,38,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(15,9,38,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(16,4,76,0.342,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(17,5,76,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(18,6,76,0.335,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(19,4,114,0.532,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(20,5,114,0.533,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(21,6,114,0.462,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(22,7,76,0.351,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(23,8,76,0.347,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(24,9,76,0.341,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(25,7,114,0.352,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(26,8,114,0.332,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(27,9,114,0.399,'FINITE');
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'dropout.embedding',0.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(2,1,'hidden_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(3,1,'embedding_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(4,1,'batch_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(5,1,'learning_rate',0.02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.02, "log": false}}');
INSERT INTO "trial_params" VALUES(6,2,'dropout.embedding',0.2,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(7,2,'hidden_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(8,2,'embedding_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(9,2,'batch_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(10,2,'learning_rate',0.02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.02, "log": false}}');
INSERT INTO "trial_params" VALUES(11,3,'dropout.embedding',0.4,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(12,3,'hidden_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(13,3,'embedding_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(14,3,'batch_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(15,3,'learning_rate',0.02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.02, "log": false}}');
INSERT INTO "trial_params" VALUES(16,4,'dropout.embedding',0.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(17,4,'hidden_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(18,4,'embedding_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(19,4,'batch_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(20,4,'learning_rate',0.02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.02, "log": false}}');
INSERT INTO "trial_params" VALUES(21,5,'dropout.embedding',0.2,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(22,5,'hidden_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(23,5,'embedding_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(24,5,'batch_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(25,5,'learning_rate',0.02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.02, "log": false}}');
INSERT INTO "trial_params" VALUES(26,6,'dropout.embedding',0.4,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(27,6,'hidden_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(28,6,'embedding_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(29,6,'batch_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(30,6,'learning_rate',0.02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.02, "log": false}}');
INSERT INTO "trial_params" VALUES(31,7,'dropout.embedding',0.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(32,7,'hidden_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(33,7,'embedding_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(34,7,'batch_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(35,7,'learning_rate',0.02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.02, "log": false}}');
INSERT INTO "trial_params" VALUES(36,8,'dropout.embedding',0.2,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(37,8,'hidden_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(38,8,'embedding_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(39,8,'batch_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(40,8,'learning_rate',0.02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.02, "log": false}}');
INSERT INTO "trial_params" VALUES(41,9,'dropout.embedding',0.4,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(42,9,'hidden_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(43,9,'embedding_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(44,9,'batch_size',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 16, "high": 16}}');
INSERT INTO "trial_params" VALUES(45,9,'learning_rate',0.02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.02, "log": false}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_system_attributes" VALUES(1,1,'dropscout:start','{"configuration": {"dropout": {}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, "position": 0, "seed": 0, "stage": "explore", "look": 1, "pack": [{"dropout": {}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, {"dropout": {"embedding": 0.2}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(2,2,'dropscout:start','{"configuration": {"dropout": {"embedding": 0.2}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, "position": 1, "seed": 0, "stage": "explore", "look": 1}');
INSERT INTO "trial_system_attributes" VALUES(3,3,'dropscout:start','{"configuration": {"dropout": {"embedding": 0.4}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, "position": 0, "seed": 0, "stage": "explore", "look": 1, "pack": [{"dropout": {"embedding": 0.4}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(4,3,'dropscout:outcome','{"seconds": 0.7531620649999695, "best_step": 38, "scores": {"validation": 0.335, "reserved": 0.339, "test": 0.369}, "curve": [{"step": 38, "validation": 0.335, "epoch": 1.0, "train": 0.365, "train_loss": 1.0960393752654394, "validation_loss": 1.10056170630455}, {"step": 76, "validation": 0.331, "epoch": 2.0, "train": 0.38, "train_loss": 1.0751858825484912, "validation_loss": 1.0986637449860572}, {"step": 114, "validation": 0.33, "epoch": 3.0, "train": 0.485, "train_loss": 1.0123428425192833, "validation_loss": 1.1167983287870884}], "examples": {"validation": {"type": "bits", "count": 1000, "data": "eJwBfQCC/8NoREYIcMpYCBFAxDQjuARiSWoQ6iiQAYlJwSUog00FFCaRSACMlSUJSgIHrIcHUoIECkrolCaS2AZDEqiwvGn4IAAgmKAAiUQOAHBcZSIdjUcMhmAgABZkIiqdqRGPDMELhQkaKMKJjoIo4zCFQ00s0xI4QhiAY1RIDAARRQko2w=="}, "reserved": {"type": "bits", "count": 1000, "data": "eJwBfQCC/9gkmUIiWIBsUCdqSAlAWNvZ4bIQ6AzDwAiEAskvBziIehGFsCQASHpDlMITEUQYBEOhIrhSu1SaUAbjCpI1EI4IEQAyBAhIrZRouQHpFggAgwMCJGMEQwR7yErgIGQAgCgoAMlJbmAGBaGwflBTw5GIoE7AKAiEhNcwxFeAH4otLA=="}, "test": {"type": "bits", "count": 1000, "data": "eJwBfQCC/4wCjvASwUSRc0FygWDFjJMAFMbFBIyiC5sXNcyD0PEEygIMHxcVFMZdqkvDKQxqGVCDQOeGbLeMXYwcMU6QkiSCLniAMEjggQQwoAi8AlxaAEMHCFQAqhlTwyaNACaHViRyGBgIq8QKUzE7VYgVUJRDUZRpXWQEQBMZIIkYAOIsnw=="}}, "error": null, "as_run": {"sites": {"embedding": {"kind": "standard", "rate": 0.4, "last_rate": 0.4, "measured_rate": 0.4012661637931034, "units_measured": 29696}}, "optimizers": [{"name": "adam", "learning_rate": 0.02, "from_step": 0, "beta1": 0.9, "beta2": 0.999, "eps": 1e-08}], "steps": 114, "planned_steps": 114, "stopped_by": "epochs"}, "shared_with": [2], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "e3644ece/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(5,1,'dropscout:outcome','{"seconds": 0.48813050500007193, "best_step": 114, "scores": {"validation": 0.358, "reserved": 0.358, "test": 0.33}, "curve": [{"step": 38, "validation": 0.335, "epoch": 1.0, "train": 0.365, "train_loss": 1.0961481110254923, "validation_loss": 1.1003972140550613}, {"step": 76, "validation": 0.335, "epoch": 2.0, "train": 0.365, "train_loss": 1.0629440631469091, "validation_loss": 1.2287700947523117}, {"step": 114, "validation": 0.358, "epoch": 3.0, "train": 0.5033333333333333, "train_loss": 1.0136010740200678, "validation_loss": 1.1161328177452088}], "examples": {"validation": {"type": "bits", "count": 1000, "data": "eJwBfQCC/w6A5FecQIgoIUSxwTIj+LEqjBIIYS8QyJMhw0cgQF5FgaKkUuIFiA1YCiLxFAKYMgEDgE9k1OY2iAhjRKE0iAjpokAMmDAwDUWiFHFO5TqJoSU4wgTyEB4EJiLeZhoZFagAwAByCuoJGgDizRCFSQ0u0x6o4xuMIwWKABGscUYtFg=="}, "reserved": {"type": "bits", "count": 1000, "data": "eJwBfQCC/9IuqFYSWAhvIyHiQiAKVPlc6DIAdALBQC26AkB7CzsdNhjpeKCAKLMKHrqDEAg9RENNQBwxo0SaJAGNAgpgMMmABDAyEAssC5Io/VpJhThooRdLpMIAQQaiWULmBNAIwCCxhFhFROBDgOEaCAFbUFLwocrGhSyEWRcDMNCJaP8sYg=="}, "test": {"type": "bits", "count": 1000, "data": "eJwBfQCC/44CjCJWIcGhcwPmVIgphOAhUIALEAU4YpuCEWAiyHESMhAMFCAUTM0Qp7JHwIkAgcATCK0FQAStIAII2oo8EkyCBkgAeBiKgYRA4SG2sJCIA0cI6dG0ilgTXQeEBKnlTBiokGhIg8QKBlEsWAwIQAgo454AHUM0nBhYoA6Ivwcrgw=="}}, "error": null, "as_run": {"sites": {}, "optimizers": [{"name": "adam", "learning_rate": 0.02, "from_step": 0, "beta1": 0.9, "beta2": 0.999, "eps": 1e-08}], "steps": 114, "planned_steps": 114, "stopped_by": "epochs"}, "shared_with": [0, 1], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "e3644ece/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(6,2,'dropscout:outcome','{"seconds": 0.48813050500007193, "best_step": 114, "scores": {"validation": 0.336, "reserved": 0.352, "test": 0.368}, "curve": [{"step": 38, "validation": 0.335, "epoch": 1.0, "train": 0.365, "train_loss": 1.09649355083704, "validation_loss": 1.1014135370254516}, {"step": 76, "validation": 0.335, "epoch": 2.0, "train": 0.365, "train_loss": 1.102059607009093, "validation_loss": 1.1166277292966842}, {"step": 114, "validation": 0.336, "epoch": 3.0, "train": 0.395, "train_loss": 1.062641990284125, "validation_loss": 1.0982476950287818}], "examples": {"validation": {"type": "bits", "count": 1000, "data": "eJwBfQCC/8NqTEYIcMpYiBFAxDQhuARiSWoQ6iiQAYlIwCEoo00FFCzRSACIlSEJQgIHrIdHUKoECkrolgKS2BZDEqiwvGl4YAAgmIQAiUQOAHBcZSYcjUcMhmAgABZkMiqdqRGODMErhQmaKMKJjoII4zCFB0kM0xI4QhiCY1RILAARsHsp/w=="}, "reserved": {"type": "bits", "count": 1000, "data": "eJwBfQCC/5kkmUomWIBM0CZqSIlAWNuZ4bJQ6IzDwAiFAskvB7iIegGFsCQCTHrDlMITEUQYBEOhIrhCu1SbUAbiCpI1EI4IEQAyBIxIrZRouQHtVggAAwMAJGMEQwV7yErgIGQAgCgoAMlJbmGGBSGwflBx45GIoE7AKAjMhPQwxFeEChEwLg=="}, "test": {"type": "bits", "count": 1000, "data": "eJwBfQCC/6wAjvASwUSVc1FygWLFjJMQFMbFBIiiC5sXJcyL0NEEygIMHxcVFMZdKkvDKQxqGVCDQOeGbLeMXYwUMU6AkiSCLnCAMEjggQYwsAicAlxagGMHCDQCqBlzwyaNACaGViRyGBgIq8QKUzE7VYgVUJRDUZRpTWQEQBMJIIkY9bosiA=="}}, "error": null, "as_run": {"sites": {"embedding": {"kind": "standard", "rate": 0.2, "last_rate": 0.2, "measured_rate": 0.203125, "units_measured": 29696}}, "optimizers": [{"name": "adam", "learning_rate": 0.02, "from_step": 0, "beta1": 0.9, "beta2": 0.999, "eps": 1e-08}], "steps": 114, "planned_steps": 114, "stopped_by": "epochs"}, "shared_with": [0, 1], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "e3644ece/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(7,4,'dropscout:start','{"configuration": {"dropout": {}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, "position": 0, "seed": 1000000, "stage": "confirm", "look": 1, "pack": [{"dropout": {}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, {"dropout": {"embedding": 0.2}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, {"dropout": {"embedding": 0.4}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(8,5,'dropscout:start','{"configuration": {"dropout": {"embedding": 0.2}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, "position": 1, "seed": 1000000, "stage": "confirm", "look": 1}');
INSERT INTO "trial_system_attributes" VALUES(9,6,'dropscout:start','{"configuration": {"dropout": {"embedding": 0.4}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, "position": 2, "seed": 1000000, "stage": "confirm", "look": 1}');
INSERT INTO "trial_system_attributes" VALUES(10,7,'dropscout:start','{"configuration": {"dropout": {}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, "position": 0, "seed": 1000001, "stage": "confirm", "look": 1, "pack": [{"dropout": {}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, {"dropout": {"embedding": 0.2}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, {"dropout": {"embedding": 0.4}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(11,8,'dropscout:start','{"configuration": {"dropout": {"embedding": 0.2}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, "position": 1, "seed": 1000001, "stage": "confirm", "look": 1}');
INSERT INTO "trial_system_attributes" VALUES(12,9,'dropscout:start','{"configuration": {"dropout": {"embedding": 0.4}, "params": {"l2": 0.0, "batch_size": 16, "learning_rate": 0.02, "train_size": 0, "optimizer": "adam", "clip_norm": 0.0, "l2_ramp": 0, "dropout_ramp": 0, "schedule_steps": 0, "evaluate_every": 0, "evaluate_faster": "never", "min_improvement": 0.0, "hidden_size": 16, "tune_embeddings": false, "embedding_size": 16}, "kinds": {}}, "position": 2, "seed": 1000001, "stage": "confirm", "look": 1}');
INSERT INTO "trial_system_attributes" VALUES(13,4,'dropscout:outcome','{"seconds": 0.29117678033336836, "best_step": 114, "scores": {"validation": 0.532, "reserved": 0.557, "test": 0.542}, "curve": [{"step": 38, "validation": 0.338, "epoch": 1.0, "train": 0.31166666666666665, "train_loss": 1.0994014944632848, "validation_loss": 1.098832833647728}, {"step": 76, "validation": 0.342, "epoch": 2.0, "train": 0.39666666666666667, "train_loss": 1.022941767523686, "validation_loss": 1.2154903830885888}, {"step": 114, "validation": 0.532, "epoch": 3.0, "train": 0.5666666666666667, "train_loss": 0.8766704754283031, "validation_loss": 0.9478767722398043}], "examples": {"validation": {"type": "bits", "count": 1000, "data": "eJwBfQCC/+/I9lffcPr+fVSpwbIh8u1q5TJYwy+BnRPtwW/Z02dHl6K3UvqOux8Z7DZ2uq6Y+sdHi+vOVOc23g5jlvdUnyH9gkBc2KEyGU8rUWMOZxOdreU+gnXiEFYtByPz5x4XKOwCxQl7uvrInsam3xCFW0+qkhq6758A433oBBW9RPJCFA=="}, "reserved": {"type": "bits", "count": 1000, "data": "eJwBfQCC/3I2yba63LntdybjQiFKfXr/yJUQvQvDSK/+P03eTx/9ernr+ayVYHtPG/+XVU41ZEvn8q1xe0KudEPtBBp8OI+gFZkwFgvurNOo719hh3zuohcNt/UG4176SXvupfUYwwi5rMFfamQbJe2+f+FbEeL5oc735y6E3psR9f25S4xDuQ=="}, "test": {"type": "bits", "count": 1000, "data": "eJwBfQCC/w9AzXrS98X5MUP21Gh9jOGFAVLvv928Zd/z9aqy2uFWeFAOF3Z4WPw+p+Pkec1amZTzSO+Hbje/d+gO+tzsQiyqIvk2eDjCgNAg5Kk+s9yaE8c/6dekj1FZdzeMRffnTzz6mH9Jg0Rvd3t+/I+fxAgoazwpvXO0zF1HoA8ct1xEPA=="}}, "error": null, "as_run": {"sites": {}, "optimizers": [{"name": "adam", "learning_rate": 0.02, "from_step": 0, "beta1": 0.9, "beta2": 0.999, "eps": 1e-08}], "steps": 114, "planned_steps": 114, "stopped_by": "epochs"}, "shared_with": [3, 4, 5], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "e3644ece/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(14,5,'dropscout:outcome','{"seconds": 0.29117678033336836, "best_step": 114, "scores": {"validation": 0.533, "reserved": 0.559, "test": 0.548}, "curve": [{"step": 38, "validation": 0.339, "epoch": 1.0, "train": 0.315, "train_loss": 1.097424329717954, "validation_loss": 1.0987514971494674}, {"step": 76, "validation": 0.335, "epoch": 2.0, "train": 0.365, "train_loss": 1.0303761200110118, "validation_loss": 1.1104090527892112}, {"step": 114, "validation": 0.533, "epoch": 3.0, "train": 0.575, "train_loss": 0.8894699813922247, "validation_loss": 0.9440778528302908}], "examples": {"validation": {"type": "bits", "count": 1000, "data": "eJwBfQCC/2/o9lffMPr+exSpwbIr0P0K6XpU4y+BWRPN624J03dHlya3Uuonuz2Z7jZnnC6c+tdPi09uVOc2zAxzVveluUn9gkB0iJAwjW0jFfMeZTOcrcc+wHXiEB5sBgv//x4XPWwDxUl7mvrBn4Zm/zCFGU+u0wI6zp6cY1jqjAW9DEk+wg=="}, "reserved": {"type": "bits", "count": 1000, "data": "eJwBfQCC//I+kday3LnvdyfDQiFKfYLf8JQQ/R7DQK+OH01+Tx/9ernb+ayV4HtPn/+nFV4tREvv8r1yc0aqNkXpDjp9OI+qFYowFgrsitPoe19pl3ruoxdNt+cMA17+2WPmJfUYwSm5LNtbbmYbBey6f/FbgsP5sMb37y6E398xdf6pSPhC+A=="}, "test": {"type": "bits", "count": 1000, "data": "eJwBfQCC/48Cz3rS8c35c0PmVOB9DOGkRdbvs82+59vz9TKy2tFWehAOP3V8XP4+r/Hk+816idSzQGyHbjevfsgaa9TskOQrKrmEeDDggfRwpYE+snzaEcc/+dekB1Fb9zfEQJvlWyn6kF1Jg0ROd3p//a+d1N4pe7xp/WK0/F1FoY+cGn9Hqg=="}}, "error": null, "as_run": {"sites": {"embedding": {"kind": "standard", "rate": 0.2, "last_rate": 0.2, "measured_rate": 0.19662580818965514, "units_measured": 29696}}, "optimizers": [{"name": "adam", "learning_rate": 0.02, "from_step": 0, "beta1": 0.9, "beta2": 0.999, "eps": 1e-08}], "steps": 114, "planned_steps": 114, "stopped_by": "epochs"}, "shared_with": [3, 4, 5], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "e3644ece/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(15,6,'dropscout:outcome','{"seconds": 0.29117678033336836, "best_step": 114, "scores": {"validation": 0.462, "reserved": 0.469, "test": 0.47}, "curve": [{"step": 38, "validation": 0.346, "epoch": 1.0, "train": 0.3416666666666667, "train_loss": 1.0971211500962574, "validation_loss": 1.097932488799095}, {"step": 76, "validation": 0.335, "epoch": 2.0, "train": 0.365, "train_loss": 1.0455794637401898, "validation_loss": 1.1083624494671822}, {"step": 114, "validation": 0.462, "epoch": 3.0, "train": 0.5383333333333333, "train_loss": 0.9048651268084844, "validation_loss": 1.0007978597134353}], "examples": {"validation": {"type": "bits", "count": 1000, "data": "eJwBfQCC/y8I9hfdQHouNhTpwbArsP0KZXIMQy6ZnDFloy5x025AB4I2EuoDKx3B7DbTBK6YqldLietv1Oc2hApxxPfUmyi1okB8yIAyFW2nFOMGxxORqSUuwXXyEF4NBiPk5g6TH+wBxUlZimrInkLm33CASU2ugh6a754M6ijiCBW8odo44g=="}, "reserved": {"type": "bits", "count": 1000, "data": "eJwBfQCC/3I+yDYwm6mrZyHiSiEKVbJc2LIA9QPDwK3+F0X+Tx9dNrj5eayVaAMHHf+kAU4FREvPcA1ysVaONkNNCjpxMIOoFVgiFAqsi9OK/1phhXasoRYNtfYGI9600UNuhdUQwCm5rNJHLOYbJeSeHoFTUEL5IMb3p06EW5MTNaw5jhE3pQ=="}, "test": {"type": "bits", "count": 1000, "data": "eJwBfQCC/49CwSoGUs35UwPmVch9DOOBQVJvs8W+Y8/j8WiymgFWMlAMPmY8Svwep+Kk+40SkYByQC+FbCUvFsQKytQsQuypAImieDDChfRw5YG2sei6E4Y3+Va0jlAYfjXEVd/tHjn6kH9Jg0QvdlpsfI8YxM4o6y5JvXK0+FxHoAYA6rc8Sw=="}}, "error": null, "as_run": {"sites": {"embedding": {"kind": "standard", "rate": 0.4, "last_rate": 0.4, "measured_rate": 0.39278017241379315, "units_measured": 29696}}, "optimizers": [{"name": "adam", "learning_rate": 0.02, "from_step": 0, "beta1": 0.9, "beta2": 0.999, "eps": 1e-08}], "steps": 114, "planned_steps": 114, "stopped_by": "epochs"}, "shared_with": [3, 4, 5], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "e3644ece/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(16,7,'dropscout:outcome','{"seconds": 0.340629821333323, "best_step": 114, "scores": {"validation": 0.352, "reserved": 0.335, "test": 0.349}, "curve": [{"step": 38, "validation": 0.335, "epoch": 1.0, "train": 0.365, "train_loss": 1.0785007935762405, "validation_loss": 1.1114030168056488}, {"step": 76, "validation": 0.351, "epoch": 2.0, "train": 0.4666666666666667, "train_loss": 1.020048479338487, "validation_loss": 1.1377590172290801}, {"step": 114, "validation": 0.352, "epoch": 3.0, "train": 0.5, "train_loss": 0.9804827485481898, "validation_loss": 1.1411296523213386}], "examples": {"validation": {"type": "bits", "count": 1000, "data": "eJwBfQCC/4oAxBaeALouLVRxwRIj+PUCqDIIYSOgjBkAwyahwmdBgQCkUvIFoBQRTjB3FgiYegUDysNG1GY2gghgRNOEugikgkBcmDCgDW2iUDMMZTiVoeQEwRACEBYFBiNWbhqbDawAwUAiCipAmERoHSABCQUqQg46xhgMo0DqGBG9OVMqrA=="}, "reserved": {"type": "bits", "count": 1000, "data": "eJwBfQCC/5AiubYS1DlnYyFhCCAIROlNERIQdALBgAW8AYFSRxsNdgjpaAwAYLMCHN4gEQwUREBFQBVSqBKYAAGJDjphIIqAFRgSFAnkCsII3l4BkS6goxVPpIQMI1ioUGPEBNEAwCC5jFJGBmABgIEYEoFbQUCYkM7RoS6EyRMAMd2huJcqKg=="}, "test": {"type": "bits", "count": 1000, "data": "eJwBfQCC/w4CgQLyAUGpQUD2AIjphLEhQIDPEYcYac+g0WggyuAScBAMHigUTGYQpQLmSIkykNBTAOaFAJQDIIoaSBI0QiyoBiiEeDhihdQA4YE2sPi4EEcR+dJkigAbdyMIZKu3HxCgiExIIQQORltEPAqAVEgoKJxAHVK0WFlQoQrUquAuHQ=="}}, "error": null, "as_run": {"sites": {}, "optimizers": [{"name": "adam", "learning_rate": 0.02, "from_step": 0, "beta1": 0.9, "beta2": 0.999, "eps": 1e-08}], "steps": 114, "planned_steps": 114, "stopped_by": "epochs"}, "shared_with": [6, 7, 8], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "e3644ece/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(17,8,'dropscout:outcome','{"seconds": 0.340629821333323, "best_step": 76, "scores": {"validation": 0.347, "reserved": 0.316, "test": 0.332}, "curve": [{"step": 38, "validation": 0.335, "epoch": 1.0, "train": 0.365, "train_loss": 1.091465223034223, "validation_loss": 1.1010205293297768}, {"step": 76, "validation": 0.347, "epoch": 2.0, "train": 0.4683333333333333, "train_loss": 1.025402733286222, "validation_loss": 1.139872103869915}, {"step": 114, "validation": 0.332, "epoch": 3.0, "train": 0.49166666666666664, "train_loss": 0.9615111321210861, "validation_loss": 1.2296547161340714}], "examples": {"validation": {"type": "bits", "count": 1000, "data": "eJwBfQCC/wpA1BacADocJFDxwRIjqPECrDIIISuYjJIBwmYhAmdBgSKkGtIFgRRZaCBzFoiYOhEDyEdM1OYwhghjRIMkqkilogBcuDAgCcmjUDNOwTCBpWISwDTSEEYEBiN2bhobHKgCwEFoKirIikZqWQCFSQUmQg44yhoIIURoEBEt1SAp9Q=="}, "reserved": {"type": "bits", "count": 1000, "data": "eJwBfQCC/5ImqVaS1DhnIyFhAiAKBMhNmRIAcAxBAAU6AQRUBxNdNhipCAyASLMECPsCEAQdBEAFQBVSqBYYIgGJDhpJIIAIFRoSEAFMgoIoWVpBkT6IgxFLpoAEYxqSUGPuAFAQxCCwhFJEBGBTgIGeEYFbAEOwEcLRoS6EyRUBMZihIGwkuw=="}, "test": {"type": "bits", "count": 1000, "data": "eJwBfQCC/4YCjwJUAUHpc0LmVABYhGCBUMLPFUUYS48B0WgzyuBSIhIMECwkTGgapYLjKIkCgNBzAObHACSjIIIYSoI0EiiIJhiEeBAIAbRQ4YA2oLgqA4Ix+dD0ilgSfyMMRLmlDxCggExIAAQCFkoMEA4AUEgo4R5AHEM0uBRQoAqEJfIrHw=="}}, "error": null, "as_run": {"sites": {"embedding": {"kind": "standard", "rate": 0.2, "last_rate": 0.2, "measured_rate": 0.1989493534482759, "units_measured": 29696}}, "optimizers": [{"name": "adam", "learning_rate": 0.02, "from_step": 0, "beta1": 0.9, "beta2": 0.999, "eps": 1e-08}], "steps": 114, "planned_steps": 114, "stopped_by": "epochs"}, "shared_with": [6, 7, 8], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "e3644ece/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(18,9,'dropscout:outcome','{"seconds": 0.340629821333323, "best_step": 114, "scores": {"validation": 0.399, "reserved": 0.377, "test": 0.42}, "curve": [{"step": 38, "validation": 0.335, "epoch": 1.0, "train": 0.365, "train_loss": 1.0919432003299396, "validation_loss": 1.1034558255076408}, {"step": 76, "validation": 0.341, "epoch": 2.0, "train": 0.385, "train_loss": 1.0796678626537324, "validation_loss": 1.098629096508026}, {"step": 114, "validation": 0.399, "epoch": 3.0, "train": 0.48, "train_loss": 1.0270801410575707, "validation_loss": 1.1117823824882507}], "examples": {"validation": {"type": "bits", "count": 1000, "data": "eJwBfQCC/+rg5EaMMPpaLlXhwYIiqGEC5XIYAwqYHAvFwycpwllBBSaTWLCNlDRZaAJnvoeccpJGSgfMFMI2xA5jBqOluiihogAk+LEgiUELUMNMYTodhQYwgHCCEBx0IyrfahseD6WPgUlammpImEJqXzCESQWmwxK4wpkEY1VIhAGx3tIyHg=="}, "reserved": {"type": "bits", "count": 1000, "data": "eJwBfQCC/zAkmVay2CB1ACdoSCEKSAhI4JYA6QrBwIS+A4EeDxKsehGEkKwUyHtHivoCEUwdBEqFYLRyOxQeAgXHDhJpEIOIEYoyFgnopgKo3QvJFgaIggUOMqQGwkj/2WvqICAACig4gNFcBuISAYGYb/BRUMPwsc72awiEwZUxwfkpJlIwzg=="}, "test": {"type": "bits", "count": 1000, "data": "eJwBfQCC/45Cj7rWx83YY0K0keDJjJMkFMbGkQSoS8F0UWqRyrEW8hIMGzG0VOBfruvDOclimNCjSG7GCDMpX44YM4ZwkCwJKjGCeEDIgaBQ4IiUglz5A8MmSEQgqllT1yZERTflUzXCGDoIqQRCM3tZ/AyVQMwpc4RpXWKESBRdoY6Y4us4bQ=="}}, "error": null, "as_run": {"sites": {"embedding": {"kind": "standard", "rate": 0.4, "last_rate": 0.4, "measured_rate": 0.3963496767241379, "units_measured": 29696}}, "optimizers": [{"name": "adam", "learning_rate": 0.02, "from_step": 0, "beta1": 0.9, "beta2": 0.999, "eps": 1e-08}], "steps": 114, "planned_steps": 114, "stopped_by": "epochs"}, "shared_with": [6, 7, 8], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "e3644ece/cpu", "git_commit": null}, "resumed": false}');
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'stage','"explore"');
INSERT INTO "trial_user_attributes" VALUES(2,1,'seed','0');
INSERT INTO "trial_user_attributes" VALUES(3,2,'stage','"explore"');
INSERT INTO "trial_user_attributes" VALUES(4,2,'seed','0');
INSERT INTO "trial_user_attributes" VALUES(5,3,'stage','"explore"');
INSERT INTO "trial_user_attributes" VALUES(6,3,'seed','0');
INSERT INTO "trial_user_attributes" VALUES(7,4,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(8,4,'seed','1000000');
INSERT INTO "trial_user_attributes" VALUES(9,5,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(10,5,'seed','1000000');
INSERT INTO "trial_user_attributes" VALUES(11,6,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(12,6,'seed','1000000');
INSERT INTO "trial_user_attributes" VALUES(13,7,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(14,7,'seed','1000001');
INSERT INTO "trial_user_attributes" VALUES(15,8,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(16,8,'seed','1000001');
INSERT INTO "trial_user_attributes" VALUES(17,9,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(18,9,'seed','1000001');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,3,0,0.335,'FINITE');
INSERT INTO "trial_values" VALUES(2,1,0,0.358,'FINITE');
INSERT INTO "trial_values" VALUES(3,2,0,0.336,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,0.532,'FINITE');
INSERT INTO "trial_values" VALUES(5,5,0,0.533,'FINITE');
INSERT INTO "trial_values" VALUES(6,6,0,0.462,'FINITE');
INSERT INTO "trial_values" VALUES(7,7,0,0.352,'FINITE');
INSERT INTO "trial_values" VALUES(8,8,0,0.347,'FINITE');
INSERT INTO "trial_values" VALUES(9,9,0,0.399,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2027-01-03 03:42:51.312675','2027-01-03 03:42:52.403730');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2027-01-03 03:42:51.388016','2027-01-03 03:42:52.419288');
INSERT INTO "trials" VALUES(3,2,1,'COMPLETE','2027-01-03 03:42:51.416855','2027-01-03 03:42:52.227857');
INSERT INTO "trials" VALUES(4,3,1,'COMPLETE','2027-01-03 03:42:52.427756','2027-01-03 03:42:53.355537');
INSERT INTO "trials" VALUES(5,4,1,'COMPLETE','2027-01-03 03:42:52.438745','2027-01-03 03:42:53.388437');
INSERT INTO "trials" VALUES(6,5,1,'COMPLETE','2027-01-03 03:42:52.445343','2027-01-03 03:42:53.397043');
INSERT INTO "trials" VALUES(7,6,1,'COMPLETE','2027-01-03 03:42:52.473632','2027-01-03 03:42:53.590152');
INSERT INTO "trials" VALUES(8,7,1,'COMPLETE','2027-01-03 03:42:52.494608','2027-01-03 03:42:53.618979');
INSERT INTO "trials" VALUES(9,8,1,'COMPLETE','2027-01-03 03:42:52.527664','2027-01-03 03:42:53.625232');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
