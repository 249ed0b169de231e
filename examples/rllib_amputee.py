"""RLlib's PPO trains the amputee through PettingZoo, with one policy for each agent.

RLlib pins an older Gymnasium, so give it an environment of its own: pip install . "ray[rllib]"
"""

import argparse
from pathlib import Path

import numpy as np
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

import osimrl
from osimrl.cluster.connection import loopback_only
from osimrl.console import run_politely
from osimrl.extras import optional
from osimrl.files import new_folder


def usual_observations(env: ParallelEnv) -> dict:
    """Each agent's means and standard deviations under random actions."""
    seen = [env.reset(seed=0)[0]]
    for agent in env.agents:
        env.action_space(agent).seed(0)
    while len(seen) < 2000:
        actions = {agent: env.action_space(agent).sample() for agent in env.agents}
        seen.append((env.step(actions) if actions else env.reset())[0])
    rows = {agent: np.array([each[agent] for each in seen]) for agent in env.possible_agents}
    return {agent: (own.mean(axis=0), own.std(axis=0) + 1e-3) for agent, own in rows.items()}


class Standardised(BaseParallelWrapper):
    """Observations are in physical units. RLlib's own filter needs agents of equal size."""

    def __init__(self, env: ParallelEnv, usual: dict) -> None:
        super().__init__(env)
        self._usual = usual

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple:
        return self._scaled(*super().reset(seed, options))

    def step(self, actions: dict) -> tuple:
        return self._scaled(*super().step(actions))

    def _scaled(self, seen: dict, *rest: dict) -> tuple:
        return {a: (seen[a] - mean) / spread for a, (mean, spread) in self._usual.items()}, *rest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="amputee-level", help="a name or a TOML file")
    parser.add_argument("--samples", type=int, default=150_000)
    parser.add_argument("--runners", type=int, default=1, help="processes that simulate")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="a new folder for RLlib's checkpoint")
    options = parser.parse_args()

    optional("ray.rllib", '"ray[rllib]"')
    import ray
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
    from ray.tune import register_env

    def make_env(_: dict) -> ParallelPettingZooEnv:
        return ParallelPettingZooEnv(Standardised(osimrl.parallel_env(options.env), usual))

    usual = usual_observations(osimrl.parallel_env(options.env))
    agents = list(usual)
    folder = options.out and new_folder(options.out).resolve()
    config = (
        PPOConfig()
        .environment("amputee")
        .multi_agent(policies=set(agents), policy_mapping_fn=lambda agent, *_, **__: agent)
        .env_runners(num_env_runners=options.runners, num_envs_per_env_runner=16)
        .training(train_batch_size_per_learner=4000, minibatch_size=500, num_epochs=8)
        .training(lr=5e-4, lambda_=0.95, vf_clip_param=1000.0)
        .debugging(seed=options.seed)
    )

    with loopback_only() as node:
        ray.init("local", num_cpus=options.runners + 1, logging_level="error", **node)
        register_env("amputee", make_env)
        algorithm, samples = config.build_algo(), 0
        while samples < options.samples:
            scores = algorithm.train()["env_runners"]
            samples = int(scores["num_env_steps_sampled_lifetime"])
            # The agents share one reward, so RLlib's sum over them would count it twice.
            mean_return = scores["agent_episode_returns_mean"][agents[0]]
            print(f"{samples:9,} samples  return {mean_return:6.1f}", flush=True)
        if folder:
            print(f"Wrote {algorithm.save_to_path(folder)}")
        algorithm.stop()
        ray.shutdown()


if __name__ == "__main__":
    run_politely(main)
